// Writes 100,005 bytes to a file and reads them, and prints 6. It does not know of calicore.

#include <fstream>
#include <iostream>

int main() {
    static char block[100000];
    (std::ofstream("data") << 1234 << '\n').write(block, sizeof block);
    int number = 0;
    std::ifstream in("data");
    (in >> number).ignore().read(block, sizeof block);
    std::cout << number << '!' << std::endl;
}
