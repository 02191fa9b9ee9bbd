package dev.freshet.recordings.vw;

import com.fasterxml.jackson.core.io.NumberInput;
import dev.freshet.recordings.vw.LoggedExample.Features;
import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.StringTokenizer;
import org.jspecify.annotations.Nullable;

/**
 * Parses the text of {@code --cb_adf}: an optional shared line, a line for each action, and a blank
 * line.
 */
final class TextExampleParser implements ExampleParser {
  private Features context = new Features();
  private List<Features> candidates = new ArrayList<>();
  private @Nullable Label label;

  private record Label(int index, double cost, double probability) {}

  @Override
  public Optional<LoggedExample> parseLine(String line) {
    if (line.isBlank()) {
      Optional<LoggedExample> example =
          Optional.ofNullable(label)
              .map(found ->
                  new LoggedExample(
                      "", context, candidates, found.index(), found.cost(), found.probability()));
      context = new Features();
      candidates = new ArrayList<>();
      label = null;
      return example;
    }
    String[] sections = line.split("\\|", -1);
    if (sections.length == 1) {
      throw new InputException("the line has no |; expected Vowpal Wabbit's text format");
    }
    StringTokenizer head = new StringTokenizer(sections[0]);
    // A last word that touches the bar, or any that starts with a quote, is a tag.
    boolean isTag = head.countTokens() == 1 && sections[0].stripTrailing().equals(sections[0]);
    String word = head.hasMoreTokens() ? head.nextToken() : "";
    Features features = new Features();
    if (word.equals("shared")) {
      if (!candidates.isEmpty()) {
        throw new InputException(
            "a shared line follows an action; expected a blank line between decisions");
      }
      features = context;
    } else {
      if (!word.isEmpty() && !word.startsWith("'") && (!isTag || word.contains(":"))) {
        parseLabel(word);
      }
      candidates.add(features);
      CandidateSpace.validateCounts(candidates.size(), 1, 1);
    }
    for (int i = 1; i < sections.length; i++) {
      parseNamespace(sections[i], features);
    }
    return Optional.empty();
  }

  private void parseLabel(String word) {
    String[] parts = word.split(":", -1);
    if (parts.length != 3) {
      throw new InputException(
          "the label is " + InputException.quote(word) + "; expected action:cost:probability");
    }
    if (label != null) {
      throw new InputException(
          "the decision has a second label; expected the format of --cb_adf, with a line for each action and a blank line between decisions");
    }
    label = new Label(candidates.size(), parseNumber(parts[1]), parseNumber(parts[2]));
  }

  private static void parseNamespace(String text, Features features) {
    StringTokenizer words = new StringTokenizer(text);
    String[] namespace =
        (text.isEmpty() || Character.isWhitespace(text.charAt(0)) ? "" : words.nextToken())
            .split(":", 2);
    double scale = namespace.length == 1 ? 1 : parseNumber(namespace[1]);
    while (words.hasMoreTokens()) {
      String word = words.nextToken();
      int colon = word.indexOf(':');
      int separator = colon >= 0 ? colon : word.indexOf('=');
      String value = word.substring(separator + 1);
      features.addFeature(
          namespace[0],
          separator < 0 ? "word" : word.substring(0, separator),
          colon >= 0 && NumberInput.looksLikeValidNumber(value)
              ? (Object) (scale * parseNumber(value))
              : value);
    }
  }

  private static double parseNumber(String text) {
    if (!NumberInput.looksLikeValidNumber(text)) {
      throw new InputException(InputException.quote(text) + " is not a number");
    }
    return Double.parseDouble(text);
  }
}
