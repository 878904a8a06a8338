#include "base/commands/commands.h"

int main(int argc, char **argv)
{
    return nn_main(argc, argv, &nn_registry);
}
