package dev.freshet.schemas.config;

import dev.freshet.schemas.CandidateSpace;
import dev.freshet.schemas.InputException;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.chunk.Column;
import dev.freshet.schemas.wire.ElementType;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Parses the {@code observation} and {@code action} keys, which default to the environment's
 * spaces, or else to a dataset's.
 */
final class SpaceParser {
  private static final int MAX_LIST_SIZE = 4096;
  private static final Setting<List<Integer>> SHAPE = Setting.integer(1, Space.MAX_WIDTH).list(8);
  private static final Setting<String> DTYPE = Setting.oneOf(List.of("float32", "int32", "uint8"));
  private static final Setting<Integer> COUNT = Setting.integer(1, Space.MAX_WIDTH);
  private static final Setting<List<Double>> BOUNDS =
      Setting.NUMBER_OR_INFINITY.list(MAX_LIST_SIZE);
  private static final Setting<List<Integer>> COUNTS = COUNT.list(MAX_LIST_SIZE);
  private static final Setting<Integer> BUCKETS = Setting.integer(1, Space.MAX_BUCKETS);
  private static final int MAX_DEPTH = 8;

  private final Function<Section, Supplier<Space>> leafParser;
  private int leafCount;

  private SpaceParser(Function<Section, Supplier<Space>> leafParser) {
    this.leafParser = leafParser;
  }

  static Spaces parseSpaces(
      Section root, Optional<Spaces> environmentSpaces, Config.Catalog catalog) {
    return new Spaces(
        new SpaceParser(SpaceParser::parseObservationLeaf)
            .resolveSpace(
                root,
                "observation",
                environmentSpaces.map(Spaces::observation),
                catalog::findDatasetObservationSpace),
        declaresCandidates(root)
            ? new CandidateSpace(
                    new SpaceParser(SpaceParser::parseObservationLeaf)
                        .parseDeclaredSpace(root.section("action"), CandidateSpace.NAME, 1))
                .toActionSpace()
            : new SpaceParser(SpaceParser::parseActionLeaf)
                .resolveSpace(
                    root,
                    "action",
                    environmentSpaces.map(Spaces::action),
                    catalog::findDatasetActionSpace));
  }

  /** For another algorithm, a part of an action may have the same name. */
  private static boolean declaresCandidates(Section root) {
    return root.has("action")
        && root.section("action").getKeys().equals(List.of(CandidateSpace.NAME))
        && Config.usesAlgorithm(root, "bandit");
  }

  private Space resolveSpace(
      Section root,
      String key,
      Optional<Space> environmentSpace,
      Function<Section, Optional<Space>> datasetSpace) {
    if (!root.has(key)) {
      Space space =
          environmentSpace
              .or(() -> datasetSpace.apply(root))
              .orElseThrow(() ->
                  root.error(
                      key,
                      "is required, unless env names an environment or the steps are in a dataset"));
      recordSpace(
          root.section(key),
          CandidateSpace.fromActionSpace(space)
              .<Space>map(
                  candidates -> new Space.Parts(Map.of(CandidateSpace.NAME, candidates.features())))
              .orElse(space));
      return space;
    }
    Space space = parseDeclaredSpace(root, key, 0);
    if (environmentSpace.isPresent() && !environmentSpace.get().equals(space)) {
      throw root.error(key, "is " + space + ", but the environment's is " + environmentSpace.get());
    }
    return space;
  }

  private Space parseDeclaredSpace(Section parent, String key, int depth) {
    if (depth > MAX_DEPTH || leafCount >= Space.MAX_LEAVES) {
      throw parent.error(
          key,
          "exceeds the limit of "
              + Space.MAX_LEAVES
              + " leaves or "
              + MAX_DEPTH
              + " nesting levels");
    }
    Section section = parent.section(key);
    Map<String, Space> subSpaces = new HashMap<>();
    section
        .getMappingKeys()
        .forEach(name -> subSpaces.put(name, parseDeclaredSpace(section, name, depth + 1)));
    leafCount += subSpaces.isEmpty() ? 1 : 0;
    Supplier<Space> space =
        subSpaces.isEmpty() ? leafParser.apply(section) : () -> new Space.Parts(subSpaces);
    try {
      return space.get();
    } catch (InputException e) {
      throw parent.error(key, "is not a space: " + e.getMessage());
    }
  }

  private static Supplier<Space> parseObservationLeaf(Section section) {
    if (section.has("hashed")) {
      int buckets = section.get("hashed", BUCKETS);
      return () -> new Space.Discrete(buckets, true);
    }
    if (section.has("discrete")) {
      return parseDiscreteLeaf(section);
    }
    List<Integer> shape = section.get("shape", SHAPE);
    ElementType type =
        ElementType.valueOf(section.get("dtype", DTYPE, "float32").toUpperCase(Locale.ROOT));
    return () ->
        type == ElementType.FLOAT32 ? new Space.Array(shape) : new Space.Integers(shape, type);
  }

  private static Supplier<Space> parseActionLeaf(Section section) {
    if (section.has("low") || section.has("high")) {
      List<Float> low = section.get("low", BOUNDS).stream().map(Double::floatValue).toList();
      List<Float> high = section.get("high", BOUNDS).stream().map(Double::floatValue).toList();
      return () -> new Space.Box(low, high);
    }
    if (section.has("multi_discrete")) {
      List<Integer> counts = section.get("multi_discrete", COUNTS);
      return () -> new Space.MultiDiscrete(counts);
    }
    if (section.has("multi_binary")) {
      int size = section.get("multi_binary", Setting.integer(1, MAX_LIST_SIZE));
      return () -> new Space.MultiDiscrete(Collections.nCopies(size, 2));
    }
    return parseDiscreteLeaf(section);
  }

  private static Supplier<Space> parseDiscreteLeaf(Section section) {
    int count = section.get("discrete", COUNT);
    return () -> new Space.Discrete(count);
  }

  private static void recordSpace(Section section, Space space) {
    switch (space) {
      case Space.Parts composite ->
          composite
              .parts()
              .forEach((name, subSpace) -> recordSpace(section.section(name), subSpace));
      case Space.Discrete discrete ->
          section.recordValue(discrete.hashed() ? "hashed" : "discrete", COUNT, discrete.count());
      case Space.MultiDiscrete multiDiscrete ->
          section.recordValue("multi_discrete", COUNTS, multiDiscrete.counts());
      case Space.Box box -> {
        section.recordValue("low", BOUNDS, box.low().stream().map(Float::doubleValue).toList());
        section.recordValue("high", BOUNDS, box.high().stream().map(Float::doubleValue).toList());
      }
      default -> {
        Column column = space.columns("").getFirst();
        section.recordValue("shape", SHAPE, column.shape());
        section.recordValue("dtype", DTYPE, column.type().name().toLowerCase(Locale.ROOT));
      }
    }
  }
}
