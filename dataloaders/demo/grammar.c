/* Synthetic English in which memory pays. The subject fixes the verb's number, the pronoun and the
 * theme of all that follows, but other nouns may come between:
 *
 *     the brave pilots near the cat often land the plane at the airport because they are late .
 */
#include "dataloaders/demo/grammar.h"

enum { CHOICES = 3 };

/* Plurals and third persons add "s". */
static const struct Topic {
    const char *nouns[CHOICES], *moods[CHOICES], *verbs[CHOICES], *things[CHOICES],
        *places[CHOICES];
    const char *pronoun;
} topics[] = {
    /* clang-format off */
    {{"cat", "dog", "rabbit"}, {"playful", "shy", "wild"}, {"chase", "hide", "sniff"},
     {"ball", "stick", "bone"}, {"garden", "barn", "meadow"}, "it"},
    {{"pilot", "captain", "driver"}, {"brave", "late", "careful"}, {"land", "steer", "load"},
     {"plane", "ferry", "truck"}, {"airport", "harbour", "border"}, "she"},
    {{"baker", "cook", "waiter"}, {"hungry", "busy", "proud"}, {"bake", "serve", "taste"},
     {"bread", "cake", "pie"}, {"kitchen", "market", "inn"}, "he"},
    {{"student", "teacher", "poet"}, {"curious", "clever", "puzzled"}, {"read", "write", "quote"},
     {"book", "letter", "essay"}, {"library", "school", "college"}, "she"},
    {{"engine", "crane", "robot"}, {"rusty", "strong", "noisy"}, {"lift", "turn", "shake"},
     {"wheel", "beam", "crate"}, {"factory", "workshop", "mill"}, "it"},
    {{"singer", "dancer", "drummer"}, {"famous", "nervous", "gifted"}, {"perform", "hum", "rehearse"},
     {"song", "waltz", "tune"}, {"theatre", "festival", "studio"}, "he"},
    /* clang-format on */
};

static const char *const prepositions[CHOICES] = {"near", "behind", "with"};
static const char *const adverbs[CHOICES] = {"often", "never", "always"};
static const char *const relative_verbs[CHOICES] = {"like", "follow", "know"};

typedef struct {
    const struct Topic *topic;
    bool plural;
} Noun;

static bool chance(Rng *rng, double probability)
{
    return nn_random_unit(rng) < probability;
}

static void say_one(Buffer *text, Rng *rng, const char *const words[CHOICES], bool with_s)
{
    nn_appendf(text, "%s%s ", words[nn_random_below(rng, CHOICES)], with_s ? "s" : "");
}

static Noun say_noun_phrase(Buffer *text, Rng *rng)
{
    Noun noun = {.topic = &topics[nn_random_below(rng, NN_COUNT(topics))]};
    noun.plural = chance(rng, 0.5);
    nn_appendf(text, "%s ", chance(rng, 0.7) ? "the" : noun.plural ? "some" : "one");
    if (chance(rng, 0.6))
        say_one(text, rng, noun.topic->moods, false);
    say_one(text, rng, noun.topic->nouns, noun.plural);
    return noun;
}

void demo_sentence(Buffer *text, Rng *rng)
{
    Noun subject = say_noun_phrase(text, rng);
    if (chance(rng, 0.25)) {
        say_one(text, rng, prepositions, false);
        say_noun_phrase(text, rng);
    } else if (chance(rng, 0.2)) {
        nn_appendf(text, "that ");
        Noun other = say_noun_phrase(text, rng);
        say_one(text, rng, relative_verbs, !other.plural);
    }
    if (chance(rng, 0.3))
        say_one(text, rng, adverbs, false);
    say_one(text, rng, subject.topic->verbs, !subject.plural);
    nn_appendf(text, "the ");
    say_one(text, rng, subject.topic->things, false);
    nn_appendf(text, "at the ");
    say_one(text, rng, subject.topic->places, false);
    if (chance(rng, 0.7)) {
        nn_appendf(text, "because %s %s ", subject.plural ? "they" : subject.topic->pronoun,
                   subject.plural ? "are" : "is");
        say_one(text, rng, subject.topic->moods, false);
    }
    nn_appendf(text, ".\n");
}
