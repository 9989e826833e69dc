// Prints 1 to 4 as it commits each to a file. With the argument "buggy", it prints before the sync.
package main

import (
	"fmt"
	"os"
	"time"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// The pause stands for the wait for the next request, and lets the reader see the line.
func acknowledge(number int) {
	fmt.Println(number)
	time.Sleep(2 * time.Millisecond)
}

func main() {
	buggy := os.Args[1] == "buggy"
	log, err := os.OpenFile("log", os.O_WRONLY|os.O_APPEND, 0)
	must(err)
	for number := 1; number <= 4; number++ {
		_, err = fmt.Fprintln(log, number)
		must(err)
		if buggy {
			acknowledge(number)
		}
		must(log.Sync())
		if !buggy {
			acknowledge(number)
		}
	}
}
