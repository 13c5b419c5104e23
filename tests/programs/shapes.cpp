// Landing pads, virtual calls and templates. Traced from the breakpoint on.
#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

static volatile int sink;

struct Guard {
    ~Guard()
    {
        sink = sink + 1;
    }
};

struct Shape {
    virtual ~Shape() = default;
    virtual int area(int scale) const = 0;
};

template <int Sides> struct Polygon : Shape {
    int area(int scale) const override
    {
        if (scale == 7 * Sides)
            throw std::range_error("too large");
        return scale % Sides ? scale * Sides : scale;
    }
};

__attribute__((noinline)) static int guarded(const Shape &shape, int scale)
{
    Guard guard;
    std::string name(20 + scale % 3, 'x');
    return shape.area(scale) + static_cast<int>(name.size());
}

__attribute__((noinline)) static int catching(const Shape &shape, int scale)
{
    try {
        return guarded(shape, scale);
    } catch (const std::range_error &) {
        return -1;
    }
}

int main()
{
    std::unique_ptr<Shape> shapes[] = {std::make_unique<Polygon<3>>(),
                                       std::make_unique<Polygon<4>>()};
    catching(*shapes[0], 21); // the first throw does much one-time work
#ifdef __x86_64__
    __asm__ volatile("int3");
#endif
    std::vector<int> areas;
    std::map<int, int> seen;
    for (int scale = 0; scale < 30; scale++) {
        areas.push_back(catching(*shapes[(scale + 1) % 2], scale));
        seen[areas.back() % 11]++;
    }
    std::sort(areas.begin(), areas.end());
    return seen.empty();
}
