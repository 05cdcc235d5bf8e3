/* libdarknet.so: the C interface of AlexeyAB's Darknet, on gloam's engine.
 *
 * No function ends the process. One that fails returns null, 0 or an empty result, and prints why;
 * such a result may be passed on, and freed, without harm. Separate networks run on separate
 * threads at once.
 *
 * With DARKNET_PJREDDIE defined, this is the interface of pjreddie's Darknet, which
 * libdarknet-pjreddie.so has. */
#pragma once

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C, with Darknet's names. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#else
typedef struct network network;
typedef struct image image;
typedef struct metadata metadata;
typedef struct box box;
typedef struct detection detection;
typedef struct det_num_pair det_num_pair;
typedef struct bbox_t bbox_t;
typedef struct bbox_t_container bbox_t_container;
#endif

/* Images */

/** One plane after another, normally red, green and blue, from 0 to 1. */
struct image {
  int w, h, c;
  float* data;
};

/** A black image. */
image make_image(int w, int h, int c);
/** A file as RGB, stretched to w x h unless either is 0. Transparency is laid on white. Samples of
 * more than 8 bits are scaled over the `sample_range` of the networks that are loaded, if any. */
image load_image_color(const char* file, int w, int h);
/** The same with 1, 3 or 4 channels; 0 keeps the file's. */
image load_image_v2(const char* file, int w, int h, int channels);
/** A new image of w x h that has all of `im` centred on grey. */
image letterbox_image(image im, int w, int h);
/** A new image of w x h that has all of `im`, stretched. */
image resize_image(image im, int w, int h);
/** A new image whose shorter side is `side`. */
image resize_min(image im, int side);
/** A new image of a part of `im`. Where that reaches past an edge, the edge is repeated. */
image crop_image(image im, int left, int top, int w, int h);
/** Fills `im` from w * h * c interleaved bytes. The channels keep their order. */
void copy_image_from_bytes(image im, const char* bytes);
/** Swaps red and blue. */
void rgbgr_image(image im);
void free_image(image im);

/* Networks */

struct network;

struct metadata {
  int classes;
  char** names;
};

/** A network whose batch is the cfg's batch / subdivisions. `clear` concerns only training. */
network* load_network(const char* cfg, const char* weights, int clear);
/** The same with this batch, or the cfg's if it is 0. */
network* load_network_custom(const char* cfg, const char* weights, int clear, int batch);
/** Frees all but the few bytes at `net`, which as in Darknet are left for `free(net)`. */
void free_network_ptr(network* net);
#ifdef DARKNET_PJREDDIE
/** Frees those too. */
void free_network(network* net);
#endif
/** Sets how many inputs `network_predict_ptr` takes. */
void set_batch_network(network* net, int batch);

int network_width(network* net);
int network_height(network* net);
/** Each pointer may be null. */
void darknet_network_dimensions(network* net, int* w, int* h, int* c);

/** The class names that a .data file gives. `free_ptrs((void**)names, classes)` frees them. */
metadata get_metadata(const char* data_file);
/** Frees each pointer, and then the array. */
void free_ptrs(void** pointers, int count);

/** Runs a batch of inputs, each laid out like an image. Returns the last layer's output for all of
 * them, in the same layout. It belongs to the network, and lasts until the next run. */
float* network_predict_ptr(network* net, const float* input);
/** The same, under the name that older scripts use. */
float* network_predict(network* net, const float* input);
/** Sets the batch to 1, and runs an image of any size, stretched to fit; pjreddie's letterboxes it.
 */
float* network_predict_image(network* net, image im);
/** The same with the image letterboxed. */
float* network_predict_image_letterbox(network* net, image im);
/** Makes the recurrent layers forget. Otherwise each run carries on from the one before. */
void reset_rnn(network* net);
/** Writes the indices of the `k` largest values, largest first, and -1 past the last of them. */
void top_k(const float* values, int count, int k, int* indices);

/* The machine */

/** Networks that this thread loads from now on run on this GPU, or on the CPU if it is negative.
 * On a machine with no GPU they run on the CPU, with a warning. */
void cuda_set_device(int gpu);
/** Does nothing: the instruction set is chosen by itself. */
void init_cpu(void);
/** The number of GPUs, or -1 where CUDA cannot be used. */
int get_device_count(void);
/** Writes a GPU's name, of up to 256 bytes with its null, and returns 1; or else "" and -1. */
int get_device_name(int gpu, char* name);
/** Whether CUDA can be used here. */
bool built_with_cuda(void);
/** The same, since gloam needs both. */
bool built_with_cudnn(void);
/** Whether image files can be decoded, as `detect_mat` needs. */
bool built_with_opencv(void);
/** In microseconds, from a clock that never goes back. */
double get_time_point(void);

/* Detections */

/** A centre and a size. */
struct box {
  float x, y, w, h;
};

struct detection {
  box bbox;
  int classes;
  int best_class_idx; /**< The class with the highest `prob`, or -1 if all are 0. */
  float* prob;        /**< For each class its score, or 0 if that is not above the threshold. */
  float* mask;        /**< Null, as are the other pointers below. */
  float objectness;
  int sort_class;
#ifndef DARKNET_PJREDDIE /* His ends here, and has padding in place of best_class_idx. */
  float* uc;
  int points;
  float* embeddings;
  int embedding_size;
  float sim;
  int track_id;
#endif
};

struct det_num_pair {
  int num;
  detection* dets;
};

/** The boxes of the last run's first sample, before suppression; `*num` is their count. They are in
 * pixels of an image of w x h, or in fractions of it if `relative`. `letter` says that the image
 * was letterboxed. For a class tree, `hier` ends the descent, and `map` is null or 200 classes. */
#ifndef DARKNET_PJREDDIE
detection* get_network_boxes(network* net, int w, int h, float thresh, float hier, const int* map,
                             int relative, int* num, int letter);
#else /* His always takes the image to be letterboxed. */
detection* get_network_boxes(network* net, int w, int h, float thresh, float hier, const int* map,
                             int relative, int* num);
#endif
/** As many blank detections as `get_network_boxes` would give. `thresh` must be above 0. */
detection* make_network_boxes(network* net, float thresh, int* num);
void free_detections(detection* dets, int count);

/** Runs `batch` inputs, already of the network's size, that lie one after another at `im.data`.
 * Returns for each what `get_network_boxes` would. */
det_num_pair* network_predict_batch(network* net, image im, int batch, int w, int h, float thresh,
                                    float hier, const int* map, int relative, int letter);
void free_batch_detections(det_num_pair* pairs, int batch);

/** Class by class, zeroes the score of a box whose IoU with a better one is above `thresh`. Then
 * sorts the boxes by their best score. */
void do_nms_sort(detection* dets, int count, int classes, float thresh);
/** The same for whole boxes, whatever their classes, in the order of their objectness. */
void do_nms_obj(detection* dets, int count, int classes, float thresh);

enum { DEFAULT_NMS, GREEDY_NMS, DIOU_NMS, CORNERS_NMS };

/** `do_nms_sort` by a cfg's `nms_kind` and `beta_nms`, as the command line does it on relative
 * boxes. */
void diounms_sort(detection* dets, int count, int classes, float thresh, int kind, float beta);

/** A skipped class gets no score. */
void darknet_add_skipped_class(network* net, int class_id);
void darknet_del_skipped_class(network* net, int class_id);
void darknet_clear_skipped_classes(network* net);

/* For C#: one detector for the whole process */

#define C_SHARP_MAX_OBJECTS 1000

struct bbox_t {
  unsigned x, y, w, h; /**< The top left corner and the size, in pixels. */
  float prob;
  unsigned obj_id;
  unsigned track_id, frames_counter; /**< 0. */
  float x_3d, y_3d, z_3d;            /**< NaN. */
};

struct bbox_t_container {
  bbox_t candidates[C_SHARP_MAX_OBJECTS];
};

/** Returns 1 on success. `gpu` is as for `cuda_set_device`; `batch` plays no part. */
int init(const char* cfg, const char* weights, int gpu, int batch);
/** Writes the boxes that score above 0.2, best first, and returns how many it wrote. Recurrent
 * layers start afresh for each image, unless the cfg has track=1. */
int detect_image(const char* file, bbox_t_container* container);
/** The same for the content of an image file. */
int detect_mat(const uint8_t* bytes, size_t length, bbox_t_container* container);
/** Frees the detector, and returns 1. */
int dispose(void);

/* Messages */

/** Why this thread's latest call failed, or "" if it did not. Calls that cannot fail, such as
 * those that free, leave it as it is. Darknet has no such function. */
const char* darknet_last_error(void);
/** Messages go to the end of this file from now on; null or "" stands for stderr. */
void darknet_set_output_stream(const char* file);
/** Whether loading a network prints its size and where it runs. */
void darknet_set_verbose(bool verbose);

/** Such as "gloam 1.2.3". */
const char* darknet_version_string(void);
/** Such as "1.2.3". */
const char* darknet_version_short(void);
void darknet_show_version_info(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */
