#include "library.h"

#include <iomanip>
#include <iostream>
#include <locale>
#include <regex>
#include <sstream>
#if __GNUC__ >= 9 || defined(__clang__)
#include <filesystem>
#endif

const void *library_cout()
{
	return &std::cout;
}

void library_print(std::ostream &out, double value)
{
	std::ostringstream text;
	text.imbue(std::locale::classic());
	text << std::fixed << std::setprecision(2) << value;
	out << text.str() << ' ' << 255 << '\n';
}

void library_throw(int kind)
{
	if (kind == 0)
		throw Trouble("trouble");
	if (kind == 1)
		std::cout << std::vector<int>().at(3);
	std::stoi("no number");
}

std::vector<std::string> library_words(const std::string &text)
{
	std::regex word("[a-z]+");
	return {std::sregex_token_iterator(text.begin(), text.end(), word), {}};
}

std::future<std::string> library_later(std::shared_ptr<std::map<std::string, int>> counts)
{
	return std::async(std::launch::async, [counts] {
		if (counts->empty())
			throw Trouble("empty");
		return std::to_string(counts->at("a"));
	});
}

std::string library_extension(const std::string &path)
{
#if __GNUC__ >= 9 || defined(__clang__)
	return std::filesystem::exists("/") ? std::filesystem::path(path).extension().string() : "";
#else
	return path.substr(path.rfind('.'));
#endif
}
