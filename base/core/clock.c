#include "base/core/clock.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double nn_seconds(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double nn_wall_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

TimeText nn_duration_text(double seconds)
{
    TimeText out;
    long whole = lround(fmin(fmax(seconds, 0), 1e12));
    if (seconds < 9.95)
        snprintf(out.text, sizeof out.text, "%.1fs", fmax(seconds, 0));
    else if (whole < 60)
        snprintf(out.text, sizeof out.text, "%lds", whole);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%ldm %02lds", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%ldh %02ldm", whole / 3600, whole / 60 % 60);
    return out;
}

TimeText nn_date_text(double wall_time, const char *format)
{
    TimeText out = {""};
    time_t whole = (time_t)wall_time;
    struct tm parts;
    if (localtime_r(&whole, &parts))
        strftime(out.text, sizeof out.text, format, &parts);
    return out;
}
