/* Slow work that comes round again and again, on a thread of its own. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Gives the seconds until its next turn. Any error that it leaves is dropped. */
typedef double ChoreTurn(void *context);

/* Zero is stopped. */
typedef struct {
    ChoreTurn *turn;
    void *context;
    double delay;
    bool is_stopping;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} Chore;

bool nn_start_chore(Chore *chore, ChoreTurn *turn, void *context, double delay);
/* Waits for a turn that has begun. */
void nn_stop_chore(Chore *chore);
