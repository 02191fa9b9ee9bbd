package dev.freshet.schemas.config;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;
import java.util.function.ToIntFunction;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Suggests the known key closest to a misspelled one, by edit distance. */
final class KeySuggester {
  private static final LevenshteinDistance EDIT_DISTANCE = new LevenshteinDistance(2);

  private KeySuggester() {}

  static Optional<String> findClosestKey(String key, Collection<String> candidates) {
    ToIntFunction<String> distance =
        candidate ->
            EDIT_DISTANCE.apply(key.toLowerCase(Locale.ROOT), candidate.toLowerCase(Locale.ROOT));
    return candidates.stream()
        .filter(candidate ->
            distance.applyAsInt(candidate) >= 0
                && distance.applyAsInt(candidate) <= key.length() / 2)
        .min(Comparator.comparingInt(distance));
  }
}
