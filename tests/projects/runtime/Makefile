/out/program: main.cpp /out/libown.so
	$(CXX) -std=c++17 -O1 -pthread -o $@ main.cpp -L/out -lown -Wl,-rpath,'$$ORIGIN'

/out/libown.so: library.cpp
	$(CXX) -std=c++17 -O1 -pthread -fPIC -shared -o $@ $<
