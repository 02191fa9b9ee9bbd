package dev.freshet.recordings;

import static java.util.Objects.requireNonNull;

import dev.freshet.schemas.InputException;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Creates lazy streams from sources that are read one item at a time. */
public final class LazyStreams {
  private LazyStreams() {}

  public interface Source<T> {
    /** Returns the next item, or null at the end. */
    @Nullable T readNext() throws IOException;
  }

  /**
   * Creates a stream that reports an I/O failure as an {@link InputException} about {@code file}.
   */
  public static <T> Stream<T> generate(Path file, Source<T> source) {
    return generate(() -> {
      try {
        return source.readNext();
      } catch (IOException e) {
        throw InputException.forFile(file, e);
      } catch (UncheckedIOException e) {
        throw InputException.forFile(file, requireNonNull(e.getCause()));
      }
    });
  }

  public static <T> Stream<T> generate(Supplier<@Nullable T> source) {
    return Stream.generate(source).takeWhile(Objects::nonNull);
  }

  /** Adapts {@code resource} for {@link Stream#onClose}. */
  public static Runnable toCloseHandler(Closeable resource) {
    return () -> {
      try {
        resource.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    };
  }
}
