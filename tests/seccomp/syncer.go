// Goroutines that sync while the collector interrupts them with signals. Each makes 25 calls.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
)

func main() {
	var group sync.WaitGroup
	for number := 0; number < 8; number++ {
		file, err := os.Create(fmt.Sprint("file", number))
		if err != nil {
			log.Fatal(err)
		}
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < 25; i++ {
				if err := file.Sync(); err != nil {
					log.Fatal(err)
				}
				runtime.GC()
			}
		}()
	}
	group.Wait()
}
