package dev.freshet.recordings.file;

import dev.freshet.schemas.InputException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.Charset;
import java.nio.charset.CodingErrorAction;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;

/**
 * A text file that is decoded strictly, because a replaced character would change a hashed feature
 * or merge two episodes.
 *
 * @param encoding applies unless the file starts with a byte-order mark
 */
public record TextFile(Path path, Charset encoding) {
  /** A Unicode noncharacter, which marks undecodable bytes while their line is located. */
  private static final String MARKER = "\uFFFF";

  /** Opens a reader that throws {@link java.nio.charset.CharacterCodingException}. */
  public Reader openReader() throws IOException {
    return openReader(CodingErrorAction.REPORT);
  }

  private InputStreamReader openReader(CodingErrorAction onError) throws IOException {
    BOMInputStream in =
        BOMInputStream.builder()
            .setInputStream(Files.newInputStream(path))
            .setByteOrderMarks(
                ByteOrderMark.UTF_8,
                ByteOrderMark.UTF_16LE,
                ByteOrderMark.UTF_16BE,
                ByteOrderMark.UTF_32LE,
                ByteOrderMark.UTF_32BE)
            .get();
    Charset charset = in.hasBOM() ? Charset.forName(in.getBOMCharsetName()) : encoding;
    return new InputStreamReader(
        in,
        charset
            .newDecoder()
            .replaceWith(MARKER)
            .onMalformedInput(onError)
            .onUnmappableCharacter(onError));
  }

  /** Reads the file again to find the first undecodable line, since a decoder reads ahead. */
  public InputException createDecodingError() throws IOException {
    try (InputStreamReader reader = openReader(CodingErrorAction.REPLACE)) {
      String charsetName = Charset.forName(reader.getEncoding()).name();
      long validLineCount =
          new BufferedReader(reader).lines().takeWhile(line -> !line.contains(MARKER)).count();
      return new InputException(
          path
              + ":"
              + (validLineCount + 1)
              + ": the line is not valid "
              + charsetName
              + "; name the file's encoding, as in --encoding windows-1252, or save it as UTF-8");
    }
  }
}
