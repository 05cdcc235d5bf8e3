gloam_library(darknet
  SOURCES backbone.cpp cfg.cpp data_file.cpp dialect.cpp file_kind.cpp freezing.cpp layer_builder.cpp layer_types.cpp
          lower.cpp model.cpp model_names.cpp names.cpp schema.cpp section.cpp tree.cpp weights.cpp
          initialize.cpp partial_weights.cpp weights_checks.cpp weights_writer.cpp
          layers/convolution.cpp layers/heads.cpp layers/joins.cpp layers/pointwise.cpp
          layers/pooling.cpp layers/reshaping.cpp
          layers/convolution_variants.cpp layers/filters.cpp layers/gated.cpp
          layers/normalization.cpp layers/random.cpp layers/recurrence.cpp layers/rnn.cpp
          layers/detection.cpp layers/embeddings.cpp surgery.cpp
  USES gloam_graph)
