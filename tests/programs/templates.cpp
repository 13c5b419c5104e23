// Leans on the standard library's templates, so that most of its code is inlined many levels deep.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <regex>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace
{

struct Node {
    virtual ~Node() = default;
    virtual long value(long x) const = 0;
};

struct Leaf : Node {
    long value(long x) const override
    {
        return x % 1000;
    }
};

template <class Operation> struct Branch : Node {
    std::unique_ptr<Node> left, right;
    long value(long x) const override
    {
        return Operation()(left->value(x), right->value(x + 1)) % 1000;
    }
};

template <class Operation> std::unique_ptr<Node> grow(int depth)
{
    if (!depth)
        return std::make_unique<Leaf>();
    auto branch = std::make_unique<Branch<Operation>>();
    branch->left = grow<std::plus<long>>(depth - 1);
    branch->right = grow<std::bit_xor<long>>(depth - 1);
    return branch;
}

template <class Map> long tally(const std::vector<std::string> &words)
{
    Map counts;
    for (const auto &word : words)
        counts[word]++;
    return std::accumulate(counts.begin(), counts.end(), 0L, [](long sum, const auto &entry) {
        return sum + entry.second * entry.second;
    });
}

long round_of(unsigned seed, const std::regex &pattern)
{
    std::vector<std::string> words;
    std::vector<std::variant<int, double>> numbers;
    for (int i = 0; i < 500; i++) {
        seed = seed * 1103515245 + 12345;
        words.push_back(std::to_string(seed >> 20));
        if (seed >> 30)
            numbers.emplace_back(i);
        else
            numbers.emplace_back(i / 3.0);
    }
    std::stable_sort(numbers.begin(), numbers.end());
    std::sort(words.begin(), words.end());
    long sum = tally<std::map<std::string, long>>(words) +
               tally<std::unordered_map<std::string, long>>(words);
    for (const auto &number : numbers)
        sum += std::visit([](auto value) { return static_cast<long>(value); }, number);
    sum += std::count_if(words.begin(), words.end(),
                         [&](const auto &word) { return std::regex_match(word, pattern); });
    if (seed % 16 == 0)
        throw sum;
    return sum + grow<std::plus<long>>(7)->value(sum);
}

} // namespace

// templates [ROUNDS]
int main(int argc, char **argv)
{
    const std::regex pattern("[1-3]+(0|5)*[0-9]");
    long sum = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 1000; round > 0; round--) {
        try {
            sum += round_of(static_cast<unsigned>(round), pattern);
        } catch (long partial) {
            sum += partial;
        }
    }
    printf("%ld\n", sum);
}
