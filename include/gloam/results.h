#pragma once

#include <string>

namespace gloam {

/// A rectangle in pixels of the image. As in Darknet, it may reach past the image's edges.
struct Box {
  float left = 0;
  float top = 0;
  float width = 0;
  float height = 0;

  friend bool operator==(const Box&, const Box&) = default;
};

/// One object. A box that passes the threshold for several classes gives one Detection for each.
struct Detection {
  int class_id = 0;
  std::string name;
  float score = 0;  ///< From 0 to 1.
  Box box;
  float objectness = 0;  ///< How sure the model is that the box holds an object of any class.
};

/// One of a classifier's answers.
struct Prediction {
  int class_id = 0;
  std::string name;
  float score = 0;
};

}  // namespace gloam
