#include "tools/project/classes.h"

#include <fmt/format.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/base/text.h"
#include "darknet/data_files.h"

namespace gloam::project {
namespace {

/// Shorter names, such as letters, are all one letter apart. Longer ones are not typed.
constexpr std::size_t fewest_letters = 3;
constexpr std::size_t most_letters = 64;

icu::UnicodeString plain_text(icu::UnicodeString text) {
  for (std::int32_t at = 0; at < text.length(); ++at) {
    if (u_charType(text[at]) == U_SPACE_SEPARATOR) text.setCharAt(at, u' ');
  }
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const composer = icu::Normalizer2::getNFCInstance(status);
  return composer ? composer->normalize(text, status) : text;
}

std::string utf8_of(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

/// Short names are often one letter apart on purpose, as "cat" and "car" are, and classes are often
/// unequal. So a name that occurs more than a few times must be far rarer than the other.
bool is_rare(std::string_view name, std::int64_t count, std::int64_t other_count) {
  const std::int64_t ratio = count <= 3 ? 4 : name.size() >= 5 ? 10 : 50;
  return count * ratio <= other_count;
}

/// Two names have one of these in common just if a letter is added, lost or changed, or if two
/// neighbours are swapped. Digits stay as they are, since "pin1" is no misspelling of "pin2".
std::vector<std::u16string> typing_patterns(const std::string& name) {
  const icu::UnicodeString text = icu::UnicodeString::fromUTF8(folded(name));
  const std::u16string word(text.getBuffer(), text.length());
  std::vector<std::u16string> patterns{word};
  if (word.size() + 1 < fewest_letters || word.size() > most_letters) return patterns;
  constexpr char16_t any_letter = 0;
  constexpr char16_t either_order = 1;
  const auto is_letter = [&](std::size_t at) { return at < word.size() && !u_isdigit(word[at]); };
  for (std::size_t at = 0; at <= word.size(); ++at) {
    patterns.push_back(std::u16string(word).insert(at, 1, any_letter));
    if (!is_letter(at) || word.size() < fewest_letters) continue;
    patterns.push_back(std::u16string(word).replace(at, 1, 1, any_letter));
    if (!is_letter(at + 1)) continue;
    const auto [low, high] = std::minmax(word[at], word[at + 1]);
    patterns.push_back(std::u16string(word).replace(at, 2, {either_order, low, high}));
  }
  return patterns;
}

/// Names such as "train=1" or "<html>" make the file look like one of another kind.
bool reads_back(const std::vector<std::string>& names) {
  try {
    const TextFile file = TextFile::from_bytes(fmt::format("{}\n", fmt::join(names, "\n")), "", "");
    return file.lines == names && darknet::kind_of(file) == darknet::FileKind::names;
  } catch (const Error&) {
    return false;
  }
}

std::vector<ClassUse> uses_of(const Dataset& set) {
  std::vector<ClassUse> uses(set.names.size());
  for (const Sample& sample : set.samples) {
    for (const auto* const objects : {&sample.objects, &sample.difficult, &sample.crowds}) {
      for (const data::Object& object : *objects) {
        ClassUse& use = uses[object.class_id];
        if (use.count++ == 0) use.first = sample.labelled_at;
      }
    }
  }
  return uses;
}

/// By a key for each class's number. Those with equal keys keep their order.
template <class Key>
void order_classes_by(Dataset& set, const Key& key) {
  std::vector<int> order(set.names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  std::vector<int> new_ids(order.size());
  std::vector<std::string> names;
  for (const int id : order) {
    new_ids[id] = static_cast<int>(names.size());
    names.push_back(set.names[id]);
  }
  renumber(set, new_ids, std::move(names));
}

}  // namespace

std::string normalized(std::string_view name) {
  return utf8_of(plain_text(icu::UnicodeString::fromUTF8(name)));
}

std::string folded(std::string_view name) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::ranges::all_of(name, is_ascii)) return to_lower(name);
  icu::UnicodeString text = icu::UnicodeString::fromUTF8(name);
  // A file's name need not be UTF-8, and decoding would make different ones equal.
  if (utf8_of(text) != name) return std::string(name);
  return utf8_of(plain_text(text.foldCase()));
}

void warn_of_misspellings(std::span<const std::string> names, std::span<const ClassUse> uses,
                          Diagnostics& warnings) {
  std::unordered_map<std::u16string, std::size_t> commonest;
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (uses[id].count == 0) continue;
    for (const std::u16string& pattern : typing_patterns(names[id])) {
      std::size_t& known = commonest.try_emplace(pattern, id).first->second;
      if (uses[id].count > uses[known].count) known = id;
    }
  }
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (uses[id].count == 0) continue;
    for (const std::u16string& pattern : typing_patterns(names[id])) {
      const auto common = commonest.find(pattern);
      if (common == commonest.end() ||
          !is_rare(names[id], uses[id].count, uses[common->second].count)) {
        continue;
      }
      warnings.warn(
          uses[id].first,
          "the rare class '{}' ({} in all) is spelt almost as '{}' ({}); if it is a typing "
          "mistake, correct it here",
          excerpt(names[id]), uses[id].count, excerpt(names[common->second]),
          uses[common->second].count);
      break;
    }
  }
}

ClassList::ClassList(const std::optional<TextFile>& given) {
  if (!given) return;
  given_file_ = given->name;
  names_ = given->lines;
  for (int id = 0; id < std::ssize(names_); ++id) {
    numbers_.emplace(names_[id], id);
    given_numbers_.emplace(folded(names_[id]), id);
  }
}

std::optional<int> ClassList::number_of(const std::string& name, const Location& where,
                                        Diagnostics& diagnostics) {
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  if (!given_file_.empty()) {
    if (const auto given = given_numbers_.find(folded(name)); given != given_numbers_.end()) {
      return given->second;
    }
    diagnostics.error(where, "the class '{}' is not in {}; add it there, or correct it here",
                      excerpt(name), given_file_);
    return std::nullopt;
  }
  if (has_undecoded_bytes(name)) {
    diagnostics.error(where, "the class '{}' is garbled; write it in UTF-8",
                      excerpt(to_utf8(name)));
    return std::nullopt;
  }
  names_.push_back(name);
  return numbers_[name] = static_cast<int>(names_.size()) - 1;
}

std::string names_file_text(std::vector<std::string> names, Diagnostics& warnings) {
  constexpr std::size_t longest_name = 1000;
  const std::vector<std::string> given = names;
  for (std::size_t id = 0; id < names.size(); ++id) {
    const std::string plain = printable(trim(to_utf8(names[id])));
    names[id] = plain.size() > longest_name ? excerpt(plain) : plain;
    if (plain.empty()) names[id] = std::to_string(id);
  }
  if (!reads_back(names)) {
    for (std::string& name : names) {
      if (!reads_back({name})) name = fmt::format("\"{}\"", name);
    }
  }
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (names[id] == trim(given[id])) continue;
    warnings.warn({},
                  "a names file cannot hold the name of class {} as it is, so it is now {}; edit "
                  "that file to change it",
                  id, excerpt(names[id]));
  }
  return fmt::format("{}\n", fmt::join(names, "\n"));
}

void merge_spellings(Dataset& set, Diagnostics& warnings) {
  const std::vector<ClassUse> uses = uses_of(set);
  std::map<std::string, std::size_t> commonest;
  std::vector<int> new_ids;
  std::vector<std::string> names;
  for (std::size_t id = 0; id < set.names.size(); ++id) {
    const std::string& name = set.names[id];
    std::size_t& known = commonest.try_emplace(folded(name), id).first->second;
    // A list may have the very same name twice on purpose, as ImageNet's has "crane".
    if (set.names[known] == name) {
      new_ids.push_back(static_cast<int>(names.size()));
      names.push_back(name);
      continue;
    }
    new_ids.push_back(new_ids[known]);
    const std::size_t rarer = uses[id].count > uses[known].count ? std::exchange(known, id) : id;
    names[new_ids.back()] = normalized(set.names[known]);
    if (normalized(set.names[rarer]) == names[new_ids.back()]) continue;
    warnings.warn(
        uses[rarer].first,
        "taking '{}' and '{}' as one class; to keep them apart, give both in --names FILE",
        excerpt(set.names[rarer]), excerpt(set.names[known]));
  }
  renumber(set, new_ids, std::move(names));
}

void renumber(Dataset& set, std::span<const int> new_ids, std::vector<std::string> names) {
  set.names = std::move(names);
  for (Sample& sample : set.samples) {
    for (auto* const objects : {&sample.objects, &sample.difficult, &sample.crowds}) {
      for (data::Object& object : *objects) {
        if (new_ids[object.class_id] != object.class_id) set.has_usable_labels = false;
        object.class_id = new_ids[object.class_id];
      }
    }
  }
}

void sort_classes(Dataset& set) {
  order_classes_by(set, [&](int id) -> const std::string& { return set.names[id]; });
}

void keep_numbers_of(std::span<const std::string> model_names, Dataset& set) {
  std::multimap<std::string, std::size_t> unplaced;
  for (std::size_t id = 0; id < set.names.size(); ++id) unplaced.emplace(folded(set.names[id]), id);
  std::vector<std::size_t> places(set.names.size(), model_names.size());
  for (std::size_t place = 0; place < model_names.size(); ++place) {
    const auto [own, end] = unplaced.equal_range(folded(model_names[place]));
    if (own == end) return;
    places[own->second] = place;
    unplaced.erase(own);
  }
  order_classes_by(set, [&](int id) { return places[id]; });
}

void review_classes(const Dataset& set, const Location& where, Diagnostics& warnings) {
  const std::vector<ClassUse> uses = uses_of(set);
  warn_of_misspellings(set.names, uses, warnings);
  const auto unused = std::ranges::find(uses, 0, &ClassUse::count);
  if (unused == uses.end()) return;
  warnings.warn(where,
                "{} of the {} classes, such as '{}', are in no image; they keep their numbers, but "
                "label some if they are to be learnt",
                std::ranges::count(uses, 0, &ClassUse::count), uses.size(),
                excerpt(set.names[unused - uses.begin()]));
}

}  // namespace gloam::project
