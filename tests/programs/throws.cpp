// Spends its time throwing and catching.
#include <cstdio>
#include <stdexcept>
#include <string>

__attribute__((noinline)) static void descend(int depth)
{
    std::string guard(40, 'x');
    if (!depth)
        throw std::runtime_error(guard);
    descend(depth - 1);
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 50000; i++) {
        try {
            descend(i % 7);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d\n", caught);
}
