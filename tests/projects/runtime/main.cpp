// Streams, exceptions and threads cross between a program and its own library.
#include "library.h"

#include <condition_variable>
#include <fstream>
#include <iostream>
#include <optional>
#include <random>
#include <thread>

static struct Early {
	Early() { std::cout << "before main\n"; }
	~Early() { std::cout << "after main\n"; }
} early;

template <typename Exception> static void catches(int kind, const char *name)
{
	try {
		library_throw(kind);
	} catch (const Exception &) {
		std::cout << "caught " << name << '\n';
	}
}

int main()
{
	std::cout << "one cout: " << (library_cout() == &std::cout) << '\n';
	library_print(std::cout << std::hex, 3.14159);
	std::cout << std::dec;
	catches<Trouble>(0, "own");
	catches<std::out_of_range>(1, "out_of_range");
	catches<std::invalid_argument>(2, "invalid_argument");
	std::cout << library_words("ab 12 cd").back() << library_extension("a/b.cu") << '\n';

	auto counts = std::make_shared<std::map<std::string, int>>();
	try {
		library_later(counts).get();
	} catch (const Trouble &trouble) {
		std::cout << "from a thread: " << trouble.what() << '\n';
	}

	std::mutex mutex;
	std::condition_variable changed;
	std::optional<int> value;
	std::thread thread([&] {
		std::lock_guard<std::mutex> lock(mutex);
		value = 7 + std::random_device()() % 1;
		changed.notify_one();
	});
	std::unique_lock<std::mutex> lock(mutex);
	changed.wait(lock, [&] { return value.has_value(); });
	thread.join();
	(*counts)["a"] = *value;
	std::cout << library_later(counts).get() << ' ' << std::ifstream("/no/such/file").good() << '\n';
}
