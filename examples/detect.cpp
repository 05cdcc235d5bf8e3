// Prints the objects in a photo: example_detect CFG WEIGHTS IMAGE

#include <iostream>

#include "gloam/gloam.h"

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: example_detect CFG WEIGHTS IMAGE\n";
    return 2;
  }
  try {
    const auto model = gloam::Model::load(argv[1], argv[2]);
    gloam::Detector detector(model);
    for (const gloam::Detection& found : detector.detect(gloam::read_image(argv[3], model))) {
      std::cout << found.name << ' ' << found.score << " at " << found.box.left << ", "
                << found.box.top << '\n';
    }
  } catch (const gloam::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
