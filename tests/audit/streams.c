/* Replaces a file through stdio. With an argument, it forgets to flush before the sync. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    (void)arguments;
    FILE *scratch = tmpfile(), *stream = fopen("new", "w");
    return !scratch || !stream || fputs("scratch", scratch) < 0 || fclose(scratch) ||
           fprintf(stream, "%d\n", count) < 0 || (count == 1 && fflush(stream)) ||
           fsync(fileno(stream)) || fclose(stream) || rename("new", "value") ||
           fsync(open(".", O_RDONLY));
}
