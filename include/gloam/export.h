#pragma once

/// Marks what libgloam exports. Everything else is hidden and may change between releases.
#define GLOAM_API __attribute__((visibility("default")))
