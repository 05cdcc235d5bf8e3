#include "frontends/cli/commands.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace gloam::cli {
namespace {

constexpr Command running_commands[] = {
    {"detect", "Find objects in images and videos, and draw them",
     "yolov4-tiny dog.jpg photos/ cars.mp4 --classes dog,car", detect},
    {"classify", "Name what images show", "dog.jpg --top 3", classify},
    {"models", "List, fetch or remove the models that have a name", "fetch yolov4-tiny", models},
};

constexpr Command training_commands[] = {
    {"train", "Fine-tune a model on a folder of labelled images", "photos/ --time 5m",
     train_project},
    {"init", "Turn a folder of labelled images into a project that trains",
     "photos/ --from yolov4-tiny", init},
    {"check", "Find every mistake in a cfg, its weights and a data set",
     "obj.data obj.cfg yolov4-tiny.conv.29", check_files},
    {"val", "Score a model on labelled images: mAP, or top-1 and top-5",
     "yolov4-tiny dataset/data.yaml --report report", val},
};

constexpr Command measuring_commands[] = {
    {"export", "Write a model as ONNX, for other runtimes", "yolov4-tiny --output model.onnx",
     export_onnx},
    {"bench", "Time a network, as a whole or layer by layer", "yolov4-tiny --threads 2 --profile",
     bench},
};

constexpr Command other_commands[] = {
    {"info", "Show a model's layers, parameters, FLOPs and memory", "yolov4-tiny", info},
    {"explain", "Work out one layer by hand, and list its hazards in Darknet",
     "yolov4-tiny --layer 30 --input dog.jpg --labels dog.txt", explain_layer},
    {"trace", "Show what flows through each layer, and where a NaN begins",
     "yolov4-tiny dog.jpg --backward --truth dog.txt", trace},
    {"compare", "Compare back ends, algorithms, or a port's outputs, layer by layer",
     "yolov4-tiny --backend cpu --against reference", compare},
    {"gradcheck", "Check a network's gradients against finite differences",
     "yolov4-tiny.cfg --layers 0,29", gradcheck},
    {"visualize", "Draw a layer's filters or feature maps, or what each head trains on",
     "yolov4-tiny dog.jpg --labels dog.txt", visualize},
    {"forward", "Run a tensor through a network, and save layers' outputs",
     "tiny.cfg tiny.weights --input input.npy --layers 3,7 --output results", forward},
    {"step", "Train on one batch of tensors, and save the weights",
     "tiny.cfg tiny.weights --input input.npy --truth truth.npy --steps 2 --output new.weights",
     step},
    {"convert", "Write an ONNX model as a cfg and weights", "yolox-nano --output converted/nano",
     convert},
    {"devices", "List what gloam can run on, or say why there is no GPU", "", devices},
    {"completion", "Print a script that completes gloam's commands in a shell", "bash", completion},
};

constexpr Command darknet_running_commands[] = {
    {"detector test", "Detect as Darknet does, with a .data file",
     "coco.data yolov4-tiny.cfg yolov4-tiny.weights -ext_output -out result.json < list.txt",
     detector_test},
    {"detector demo", "Detect in a video, camera or stream as Darknet does",
     "coco.data yolov4-tiny.cfg yolov4-tiny.weights cars.mp4 -out_filename found.mp4",
     detector_demo},
    {"classifier predict", "Classify as Darknet does, with a .data file",
     "imagenet1k.data darknet19.cfg darknet19.weights dog.jpg", classifier_predict},
    {"classifier demo", "Classify each frame of a video, camera or stream",
     "imagenet1k.data darknet19.cfg darknet19.weights -c 0", classifier_demo},
    {"rnn generate", "Write text with a character RNN",
     "rnn.cfg rnn_final.weights -seed ROMEO: -len 500 -temp 0.7", rnn_generate},
};

constexpr Command darknet_training_commands[] = {
    {"detector train", "Train a detector on labelled images",
     "obj.data obj.cfg yolov4-tiny.conv.29 -map", detector_train},
    {"classifier train", "Train a classifier on images whose paths name their class",
     "pets.data pets.cfg -topk", classifier_train},
    {"rnn train", "Train a character RNN on a text", "rnn.cfg -file shakespeare.txt", rnn_train},
    {"detector calc_anchors", "Find the anchors that suit a data set's boxes",
     "obj.data -num_of_clusters 6 -width 416 -height 416", detector_calc_anchors},
};

constexpr Command darknet_scoring_commands[] = {
    {"detector map", "Measure how well a detector does on labelled images",
     "obj.data obj.cfg backup/obj_best.weights --report report", detector_map},
    {"detector valid", "Write a detector's results for COCO's or VOC's own scorer",
     "coco.data yolov4-tiny.cfg yolov4-tiny.weights -out tiny", detector_valid},
    {"detector valid2", "The same, averaged with each image's mirror",
     "voc.data yolov2-voc.cfg yolov2-voc.weights", detector_valid2},
    {"detector recall", "Measure how many objects get a box, of whatever class",
     "obj.data obj.cfg backup/obj_best.weights", detector_recall},
    {"classifier valid", "Measure a classifier's top-1 and top-k accuracy",
     "pets.data pets.cfg backup/pets_final.weights", classifier_valid},
    {"rnn valid", "Measure a character RNN's perplexity on stdin",
     "rnn.cfg rnn_final.weights < valid.txt", rnn_valid},
};

constexpr Command darknet_converting_commands[] = {
    {"partial", "Save a model's first layers, for another to start from",
     "yolov4-tiny.cfg yolov4-tiny.weights yolov4-tiny.conv.29 29", partial},
    {"average", "Average several weights files of one cfg",
     "tiny.cfg mean.weights tiny_1000.weights tiny_2000.weights", average},
    {"denormalize", "Fold the batch norms into the weights, and drop them",
     "tiny.cfg tiny.weights new.weights", denormalize},
    {"reset", "Fold them, but keep batch norms that change nothing",
     "tiny.cfg tiny.weights new.weights", reset},
    {"normalize", "Add batch norms that change nothing", "tiny.cfg tiny.weights new.weights",
     normalize},
    {"rgbgr", "Swap red and blue in the first convolution", "tiny.cfg tiny.weights new.weights",
     rgbgr},
    {"rescale", "Make weights for pixels from -1 to 1 take them from 0 to 1",
     "tiny.cfg tiny.weights new.weights", rescale},
};

constexpr Command darknet_other_commands[] = {
    {"yolo test", "Detect, with the names of VOC built in", "yolo.cfg yolo.weights dog.jpg",
     yolo_test},
    {"yolo demo", "The same in a video, camera or stream", "yolo.cfg yolo.weights cars.mp4",
     yolo_demo},
    {"yolo train", "Train a detector on Darknet's list of VOC images",
     "yolo.cfg extraction.conv.weights", yolo_train},
    {"yolo valid", "Write results for Darknet's list of VOC images", "yolo.cfg yolo.weights",
     yolo_valid},
    {"yolo recall", "Measure how many objects of Darknet's list get a box", "yolo.cfg yolo.weights",
     yolo_recall},
    {"coco test", "Detect, with the names of COCO built in", "coco.cfg coco.weights dog.jpg",
     coco_test},
    {"coco demo", "The same in a video, camera or stream", "coco.cfg coco.weights cars.mp4",
     coco_demo},
    {"coco train", "Train a detector on Darknet's list of COCO images",
     "coco.cfg extraction.conv.weights", coco_train},
    {"coco valid", "Write results for Darknet's list of COCO images", "coco.cfg coco.weights",
     coco_valid},
    {"coco recall", "Measure how many objects of Darknet's list get a box", "coco.cfg coco.weights",
     coco_recall},
    {"classifier valid10", "Measure a classifier's accuracy on ten crops of each image",
     "pets.data pets.cfg pets.weights", classifier_valid10},
    {"classifier validmulti", "Measure a classifier's accuracy at several sizes, with mirrors",
     "pets.data pets.cfg pets.weights", classifier_validmulti},
    {"classifier validcrop", "Measure a classifier's accuracy on stretched images",
     "pets.data pets.cfg pets.weights", classifier_validcrop},
    {"classifier validfull", "Measure a classifier's accuracy on whole, undistorted images",
     "pets.data pets.cfg pets.weights", classifier_validfull},
    {"classifier label", "Print the best class of each image in the `test` list",
     "pets.data pets.cfg pets.weights", classifier_label},
    {"classifier test", "Print all scores of each image in the `test` list",
     "pets.data pets.cfg pets.weights", classifier_test},
    {"ops", "Count a network's floating-point operations", "yolov4-tiny.cfg", ops},
    {"speed", "Time a network as Darknet does", "yolov4-tiny.cfg 100", speed},
};

constexpr CommandGroup groups[] = {
    {Origin::gloam, "Run a model", running_commands},
    {Origin::gloam, "Train and score", training_commands},
    {Origin::gloam, "Export and measure", measuring_commands},
    {Origin::gloam, "Inspect, debug or convert a network, or set up", other_commands, true},
    {Origin::darknet, "Run a model", darknet_running_commands},
    {Origin::darknet, "Train", darknet_training_commands},
    {Origin::darknet, "Score", darknet_scoring_commands},
    {Origin::darknet, "Convert weights", darknet_converting_commands},
    {Origin::darknet, "Others", darknet_other_commands, true},
};

constexpr std::string_view experiment_names =
    "3d, art, attention, captcha, cfglayers, cifar, dice, go, imtest, isegmenter, lsd, mkimg, "
    "nightmare, oneoff, oneoff2, print, regressor, segmenter, statistics, super, tag, test, vid, "
    "voxel, writing, classifier fout, classifier gun, classifier threat, classifier try, "
    "detector draw, rnn generatetactic, rnn validtactic, rnn vec";

}  // namespace

std::span<const CommandGroup> command_groups() {
  return groups;
}

std::vector<Command> all_commands() {
  std::vector<Command> result;
  for (const CommandGroup& group : groups) {
    result.insert(result.end(), group.commands.begin(), group.commands.end());
  }
  return result;
}

Origin origin_of(const Command& command) {
  if (is_called_darknet() && is_among(command.name, "detect classify")) return Origin::darknet;
  return std::ranges::find_if(groups,
                              [&](const CommandGroup& group) {
                                return std::ranges::count(group.commands, command.name,
                                                          &Command::name) > 0;
                              })
      ->origin;
}

std::optional<Command> find_command(std::string_view name) {
  const std::string bare = bare_name(name) == "predict" ? "detect" : bare_name(name);
  for (const Command& command : all_commands()) {
    if (bare_name(command.name) == bare) return command;
  }
  return std::nullopt;
}

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(words_in(words), word) > 0;
}

std::vector<std::string_view> experiments() {
  return split(experiment_names, ',');
}

}  // namespace gloam::cli
