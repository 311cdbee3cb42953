#include <iostream>

#include "factor.h"

__global__ void scale(int *value)
{
	*value *= factor;
}

int main()
{
	std::cout << "the factor is " << factor << '\n';
}
