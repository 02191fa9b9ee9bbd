package dev.freshet.schemas.config;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Parses and formats sizes in bytes, with decimal or binary units. */
public final class ByteSizes {
  private static final Pattern SIZE_PATTERN =
      Pattern.compile("(\\d{1,18}(?:\\.\\d{1,9})?) ?([A-Za-z]+)");

  private record Unit(String name, long bytes) {}

  /** In descending order. */
  private static final List<Unit> UNITS =
      List.of(
          new Unit("TiB", 1L << 40),
          new Unit("TB", 1_000_000_000_000L),
          new Unit("GiB", 1L << 30),
          new Unit("GB", 1_000_000_000),
          new Unit("MiB", 1L << 20),
          new Unit("MB", 1_000_000),
          new Unit("KiB", 1L << 10),
          new Unit("kB", 1_000),
          new Unit("B", 1));

  private ByteSizes() {}

  /** Parses a size such as {@code 1.5GiB}; returns empty if {@code text} is invalid. */
  static Optional<Long> parseSize(String text) {
    Matcher parts = SIZE_PATTERN.matcher(text);
    if (!parts.matches()) {
      return Optional.empty();
    }
    return UNITS.stream()
        .filter(unit -> unit.name().equalsIgnoreCase(parts.group(2)))
        .findFirst()
        .map(unit ->
            new BigDecimal(parts.group(1))
                .multiply(BigDecimal.valueOf(unit.bytes()))
                .toBigInteger())
        .filter(bytes -> bytes.bitLength() < 60)
        .map(BigInteger::longValue);
  }

  /** Formats {@code bytes} without loss, in the largest unit that divides it. */
  public static String formatExact(long bytes) {
    Unit unit =
        UNITS.stream()
            .filter(candidate -> bytes % candidate.bytes() == 0)
            .findFirst()
            .orElseThrow();
    return bytes / unit.bytes() + unit.name();
  }

  /** Formats {@code bytes} with one decimal digit, in a binary unit. */
  public static String formatRounded(long bytes) {
    return UNITS.stream()
        .filter(unit -> unit.name().endsWith("iB") && unit.bytes() <= bytes)
        .findFirst()
        .map(unit ->
            String.format(Locale.ROOT, "%.1f%s", (double) bytes / unit.bytes(), unit.name()))
        .orElse(bytes + "B");
  }
}
