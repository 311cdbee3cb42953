#pragma once
#include <future>
#include <map>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

struct Trouble : std::runtime_error {
	using std::runtime_error::runtime_error;
};

const void *library_cout();
void library_print(std::ostream &out, double value);
void library_throw(int kind);
std::vector<std::string> library_words(const std::string &text);
std::future<std::string> library_later(std::shared_ptr<std::map<std::string, int>> counts);
std::string library_extension(const std::string &path);
