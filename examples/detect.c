/* Prints the objects in a photo, through Darknet's C interface:
 * example_detect_c DATA CFG WEIGHTS IMAGE */

#include <stdio.h>
#include <stdlib.h>

#include "darknet.h"

int main(int argc, char** argv) {
  if (argc != 5) {
    fputs("usage: example_detect_c DATA CFG WEIGHTS IMAGE\n", stderr);
    return 2;
  }
  /* A call that fails prints why, and its result may be passed on. */
  const metadata meta = get_metadata(argv[1]);
  network* const net = load_network_custom(argv[2], argv[3], 0, 1);
  const image photo = load_image_color(argv[4], 0, 0);
  const bool has_run = meta.names && network_predict_image(net, photo);

  if (has_run) {
    int count = 0;
    detection* const found =
        get_network_boxes(net, photo.w, photo.h, 0.25F, 0.5F, NULL, 0, &count, 0);
    do_nms_sort(found, count, meta.classes, 0.45F);
    for (const detection* d = found; d != found + count; ++d) {
      if (d->best_class_idx < 0) continue;
      printf("%s %g at %g, %g\n", meta.names[d->best_class_idx], d->prob[d->best_class_idx],
             d->bbox.x - d->bbox.w / 2, d->bbox.y - d->bbox.h / 2);
    }
    free_detections(found, count);
  }

  free_image(photo);
  free_network_ptr(net);
  free(net);
  free_ptrs((void**)meta.names, meta.classes);
  return has_run ? 0 : 1;
}
