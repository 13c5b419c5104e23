// Work for nlohmann's JSON library: json SEED ROUNDS makes documents, and takes each through text,
// CBOR, a patch and a regular expression. It prints a checksum.
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>
#include <regex>

using nlohmann::json;

namespace
{

std::mt19937 random_bits;

std::string make_word()
{
    std::string word;
    for (unsigned left = 2 + random_bits() % 12; left; left--)
        word += random_bits() % 40 ? static_cast<char>('a' + random_bits() % 26) : '"';
    return word;
}

json make_value(int depth)
{
    json value;
    switch (random_bits() % (depth ? 12 : 6)) {
    case 0:
        return random_bits() % 2 == 0;
    case 1:
    case 2:
        return random_bits() % 100000;
    case 3:
        return static_cast<double>(random_bits()) / 1024;
    case 4:
    case 5:
        return make_word();
    case 6:
    case 7:
        for (unsigned left = random_bits() % 9; left; left--)
            value.push_back(make_value(depth - 1));
        return value;
    default:
        for (unsigned left = random_bits() % 9; left; left--) {
            const std::string key = make_word();
            value[key] = make_value(depth - 1);
        }
        return value;
    }
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    random_bits.seed(std::stoul(argv[1]));
    const std::regex key("\"([a-f][a-z]+)\":([0-9]+|true)");
    size_t sum = 0;
    for (long left = std::stol(argv[2]); left; left--) {
        const json document = make_value(4), other = make_value(2);
        const std::string text = document.dump();
        sum += json::parse(text) == document;
        sum += json::accept(document.dump(2));
        sum += json::from_cbor(json::to_cbor(document)).size();
        sum += other.patch(json::diff(other, document)).size();
        sum += std::distance(std::sregex_iterator(text.begin(), text.end(), key), {});
    }
    std::printf("%zu\n", sum);
}
