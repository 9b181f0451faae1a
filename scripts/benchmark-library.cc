// Work that is done inside the compiled C++ library and not in its headers. The argument names the work.
// Each kind prints a sum, by which the benchmark checks that two builds did the same.
#include <charconv>
#include <cstdio>
#include <map>
#include <sstream>
#include <string>
#include <vector>

using Sum = unsigned long;

double sample(int index) { return index * 0.37 + 1.0 / (index + 1); }

Sum strings() {
  Sum sum = 0;
  std::string text;
  for (int index = 0; index < 6'000'000; index++) {
    text.assign("the quick brown fox ");
    text.append("jumps over the lazy dog", 5 + index % 18);
    text.insert(4, "very ");
    text.replace(0, 3, "a");
    sum += text.find("fox") + text.find_first_of("xyz") + text.rfind('o') + text.compare("a very quick");
    sum += text.substr(index % 9).size();
  }
  return sum;
}

Sum to_chars() {
  Sum sum = 0;
  char text[64];
  for (int index = 0; index < 2'500'000; index++) {
    sum += std::to_chars(text, std::end(text), sample(index)).ptr - text;
    sum += std::to_chars(text, std::end(text), sample(index), std::chars_format::fixed, 6).ptr - text;
  }
  return sum;
}

Sum from_chars() {
  std::vector<std::string> texts;
  for (int index = 0; index < 1000; index++) texts.push_back(std::to_string(sample(index * 997)));
  Sum sum = 0;
  for (int round = 0; round < 20'000; round++) {
    for (const std::string& text : texts) {
      double number = 0;
      std::from_chars(text.data(), text.data() + text.size(), number);
      sum += number;
    }
  }
  return sum;
}

Sum streams() {
  Sum sum = 0;
  for (int index = 0; index < 1'000'000; index++) {
    std::stringstream stream;
    stream << index << " words";
    int number = 0;
    std::string word;
    stream >> number >> word;
    sum += number + word.size();
  }
  return sum;
}

int main(int count, char** words) {
  std::map<std::string, Sum (*)()> work{
      {"strings", strings}, {"to_chars", to_chars}, {"from_chars", from_chars}, {"streams", streams}};
  if (count != 2 || !work.count(words[1])) return 2;
  std::printf("%lu\n", work[words[1]]());
}
