package dev.freshet.recordings.vw;

import dev.freshet.recordings.vw.LoggedExample.Features;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.ValueValidator;
import dev.freshet.schemas.decision.FeatureEncoder;
import java.util.HashMap;
import java.util.Map;

/**
 * Encodes the features that a space names. An absent one is 0, or the empty text if it is hashed.
 */
final class FeatureMapper {
  private final Map<String, Object> defaults = new HashMap<>();
  private final FeatureEncoder encoder;
  private final ValueValidator validator;

  /**
   * Throws {@link InputException}, which names config key {@code key}, unless {@code space} has
   * parts.
   */
  FeatureMapper(String key, Space space) {
    if (!(space instanceof Space.Parts(Map<String, Space> parts))) {
      throw new InputException(
          key
              + " is "
              + space
              + "; expected a part for each feature of the log, such as User.name");
    }
    parts.forEach((name, part) ->
        defaults.put(
            name, part instanceof Space.Discrete discrete && discrete.hashed() ? "" : (Object) 0));
    encoder = new FeatureEncoder(key, space);
    validator = new ValueValidator(key, space);
  }

  float[] mapFeatures(Features features) {
    defaults.forEach(features.values()::putIfAbsent);
    float[] value = encoder.encodeFeatures(features.values());
    validator.validateValue(value);
    return value;
  }
}
