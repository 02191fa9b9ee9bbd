package dev.freshet.cli.options;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.freshet.schemas.InputException;
import java.nio.charset.Charset;
import picocli.CommandLine.Option;

/** The character encoding of the text recordings that a command reads. */
public final class EncodingOption {
  @Option(
      names = "--encoding",
      paramLabel = "NAME",
      description =
          "The character encoding of CSV and JSON recordings that have no byte-order mark, such as windows-1252 (default: UTF-8).")
  private String name = UTF_8.name();

  public Charset toCharset() {
    try {
      return Charset.forName(name);
    } catch (IllegalArgumentException e) {
      throw new InputException(
          "--encoding is "
              + InputException.quote(name)
              + ", which is not a known encoding; expected a name such as UTF-8, windows-1252 or Shift_JIS",
          e);
    }
  }
}
