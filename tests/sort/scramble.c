/*
 * Usage: scramble BLOCKS PASSES STRIDE DIRECT
 * Overwrites every STRIDEth block of "file" out of order, PASSES times, and then syncs it.
 * BLOCKS is a power of two.
 */
#include "../hazards/scenario.h"

enum { BLOCK = 8192, ODD_STEP = 773 };

int main(int argc, char **argv)
{
    static _Alignas(PAGE) char block[BLOCK];
    CHECK(argc == 5);
    long blocks = strtol(argv[1], NULL, 10);
    long passes = strtol(argv[2], NULL, 10);
    long stride = strtol(argv[3], NULL, 10);
    int fd = open("file", O_WRONLY | (argv[4][0] == '1' ? O_DIRECT : 0));
    for (long pass = 1; pass <= passes; pass++) {
        for (long i = 0; i < blocks; i++) {
            long number = i * ODD_STEP % blocks;
            memset(block, (int)(number + pass), BLOCK);
            CHECK(number % stride || pwrite(fd, block, BLOCK, number * BLOCK) == BLOCK);
        }
    }
    CHECK(fsync(fd) == 0);
    return 0;
}
