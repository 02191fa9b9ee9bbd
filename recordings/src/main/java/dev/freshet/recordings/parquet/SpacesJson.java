package dev.freshet.recordings.parquet;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.wire.ElementType;
import java.util.List;
import java.util.Optional;

/** The spaces that an export declares, which Parquet's and LeRobot's schemas cannot express. */
public final class SpacesJson {
  /** The key in a Parquet footer. Persisted. */
  static final String METADATA_KEY = "freshet.spaces";

  private static final ObjectMapper MAPPER = new ObjectMapper();

  private SpacesJson() {}

  public static String formatSpaces(Spaces spaces) throws JsonProcessingException {
    return MAPPER.writeValueAsString(spaces);
  }

  /** Parses what {@link #formatSpaces} wrote; throws {@link InputException} if it is invalid. */
  public static Spaces parseSpaces(String json) {
    try {
      Spaces spaces = MAPPER.readValue(json, Spaces.class);
      if (spaces == null || spaces.observation() == null || spaces.action() == null) {
        throw new InputException("the declared spaces lack an observation or an action");
      }
      return spaces;
    } catch (JsonProcessingException e) {
      throw new InputException("the declared spaces are invalid: " + e.getOriginalMessage(), e);
    }
  }

  /** Returns the key of the observation part for one of {@code space.leaves("")}. */
  public static String getPartKey(Space.Leaf leaf) {
    String name = leaf.column().name();
    return name.isEmpty() ? name : name.substring(1);
  }

  /** Returns the declared action space if it has {@code width}, or else one with no range. */
  public static Space resolveActionSpace(Optional<Spaces> declared, int width, boolean hasFloats) {
    return declared
        .map(Spaces::action)
        .filter(space -> space.width() == width)
        .orElseGet(() ->
            hasFloats
                ? new Space.Array(List.of(width))
                : new Space.Integers(List.of(width), ElementType.INT32));
  }
}
