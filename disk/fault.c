#include "fault.h"

#include <pthread.h>
#include <unistd.h>

/* To answer, the tool may need a lock whose holder waits for this very write. */
enum { POLL_US = 200, MOST_POLLS = 10000 };

bool fault_strikes(struct control *control, uint64_t offset, uint64_t length)
{
    static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
    if (!control->fail_from || control->bytes_written + length < control->fail_from ||
        pthread_mutex_trylock(&asking))
        return false;
    control->held_offset = offset;
    control->held_length = length;
    uint64_t question = ++control->asked;
    for (int i = 0; i < MOST_POLLS && control->fail_from && control->answered != question; i++)
        usleep(POLL_US);
    bool strikes = control->condemned == question;
    if (strikes)
        control->fail_from = 0;
    pthread_mutex_unlock(&asking);
    return strikes;
}
