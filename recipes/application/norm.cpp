#include <cmath>
#include <cstdio>
#include <cstring>

#include <squares.h>

int main(int argc, char **argv)
{
	if (argc > 1 && std::strcmp(argv[1], "--about") == 0) {
		std::puts(squares_about());
		return 0;
	}
	const float values[] = {3, 4, 12};
	float sum = 0;
	if (const char *error = squares_sum(values, 3, &sum)) {
		std::fprintf(stderr, "norm: %s\n", error);
		return 1;
	}
	std::printf("the norm of (3, 4, 12) is %g\n", std::sqrt(sum));
	return 0;
}
