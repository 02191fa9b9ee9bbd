package dev.freshet.policy.format;

import dev.freshet.policy.Ensemble;
import dev.freshet.policy.action.ActionSelector;
import dev.freshet.policy.action.FactoredSelector;
import dev.freshet.policy.action.MctsActionSelector;
import dev.freshet.policy.action.MixtureSelector;
import dev.freshet.policy.action.RankingSelector;
import dev.freshet.policy.layers.InputLayer;
import dev.freshet.policy.layers.Layer;
import dev.freshet.policy.layers.Lstm;
import dev.freshet.schemas.ImageShape;
import dev.freshet.schemas.Space;
import dev.freshet.schemas.Spaces;
import dev.freshet.schemas.wire.ElementType;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads the {@link PolicyFile.Description} that {@link PolicyJson#MAPPER} has written. It avoids
 * reflection, which is slow in a new JVM. {@code DescriptionReaderTest} fails if it lacks a
 * subtype.
 */
final class DescriptionReader {
  private static final String TYPE = "type";
  private static final String NAME = "name";

  private DescriptionReader() {}

  static PolicyFile.Description readDescription(String text) throws IOException {
    HeaderObject json = HeaderParser.parseObject(text);
    HeaderObject spaces = json.takeObject("spaces");
    return json.finish(
        new PolicyFile.Description(
            json.takeLong("version"),
            spaces.finish(
                new Spaces(
                    readSpace(spaces.takeObject("observation")),
                    readSpace(spaces.takeObject("action")))),
            readLayers(json),
            readSelector(json.takeObject("rule"))));
  }

  private static Space readSpace(HeaderObject json) throws IOException {
    String type = json.takeString(TYPE);
    return json.finish(
        switch (type) {
          case "array" -> new Space.Array(json.takeInts("shape"));
          case "integers" ->
              new Space.Integers(
                  json.takeInts("shape"), ElementType.valueOf(json.takeString("dtype")));
          case "box" -> new Space.Box(json.takeFloats("low"), json.takeFloats("high"));
          case "discrete" -> new Space.Discrete(json.takeInt("count"), json.takeBoolean("hashed"));
          case "multi_discrete" -> new Space.MultiDiscrete(json.takeInts("counts"));
          case "parts" -> readParts(json.takeObject("parts"));
          default -> throw new IOException("unknown space type " + type);
        });
  }

  private static Space readParts(HeaderObject json) throws IOException {
    Map<String, Space> parts = new HashMap<>();
    for (String name : json.listNames()) {
      parts.put(name, readSpace(json.takeObject(name)));
    }
    return new Space.Parts(parts);
  }

  private static List<Layer> readLayers(HeaderObject parent) throws IOException {
    List<Layer> layers = new ArrayList<>();
    for (HeaderObject json : parent.takeObjects("layers")) {
      layers.add(json.finish(readLayer(json)));
    }
    return layers;
  }

  private static Layer readLayer(HeaderObject json) throws IOException {
    String type = json.takeString(TYPE);
    return switch (type) {
      case "normalize" -> new Layer.Normalize(json.takeString(NAME), json.takeFloat("clip"));
      case "dense" ->
          new Layer.Dense(json.takeString(NAME), json.takeInt("outputs"), json.takeBoolean("relu"));
      case "dueling" -> new Layer.Dueling();
      case "softmax" -> new Layer.Softmax(json.takeInt("size"));
      case "tanh" -> new Layer.Tanh();
      case "branches" -> readBranches(json);
      case "one_hot" -> new InputLayer.OneHot(json.takeInt("count"));
      case "pixels" -> new InputLayer.Pixels(readImageShape(json.takeObject("image")));
      case "conv" ->
          new InputLayer.Conv(
              json.takeString(NAME),
              json.takeInt("height"),
              json.takeInt("width"),
              json.takeInt("outputs"),
              json.takeInt("kernel"),
              json.takeInt("stride"),
              json.takeInt("padding"));
      case "layer_norm" -> new InputLayer.LayerNorm(json.takeString(NAME));
      case "script" ->
          new InputLayer.Script(
              json.takeString("sha256"), json.takeIntLists("shapes"), json.takeInt("outputs"));
      case "lstm" -> new Lstm(json.takeString(NAME), json.takeInt("size"));
      default -> throw new IOException("unknown layer type " + type);
    };
  }

  private static Layer readBranches(HeaderObject parent) throws IOException {
    List<InputLayer.Branch> branches = new ArrayList<>();
    for (HeaderObject json : parent.takeObjects("branches")) {
      branches.add(json.finish(new InputLayer.Branch(json.takeInt("inputs"), readLayers(json))));
    }
    return new InputLayer.Branches(branches);
  }

  private static ImageShape readImageShape(HeaderObject json) throws IOException {
    return json.finish(
        new ImageShape(
            json.takeInt("planes"),
            json.takeInt("height"),
            json.takeInt("width"),
            json.takeInt("depth")));
  }

  private static ActionSelector readSelector(HeaderObject json) throws IOException {
    String type = json.takeString(TYPE);
    return json.finish(
        switch (type) {
          case "epsilon_greedy" -> new ActionSelector.EpsilonGreedy(json.takeDouble("epsilon"));
          case "epsilon_ladder" ->
              new ActionSelector.EpsilonLadder(
                  json.takeDouble("highest"), json.takeDouble("spread"));
          case "squashed_gaussian" ->
              new ActionSelector.SquashedGaussian(json.takeBoolean("uniform"));
          case "categorical" -> new ActionSelector.Categorical(readEnsemble(json));
          case "scaled" -> new ActionSelector.Scaled(readEnsemble(json));
          case "factored" ->
              new FactoredSelector(
                  FactoredSelector.Continuous.parseName(json.takeString("continuous")),
                  json.takeBoolean("uniform"),
                  readEnsemble(json));
          case "mixture" -> new MixtureSelector(json.takeInt("components"), json.takeInt("steps"));
          case "ranking" ->
              new RankingSelector(
                  json.takeDouble("optimism"),
                  json.takeDouble("temperature"),
                  json.takeDouble("floor"));
          case "search" ->
              new MctsActionSelector(
                  json.takeInt("simulations"),
                  json.takeDouble("exploration"),
                  json.takeDouble("noiseAlpha"),
                  json.takeDouble("noiseShare"),
                  json.takeInt("opening"));
          default -> throw new IOException("unknown rule type " + type);
        });
  }

  private static Ensemble.Settings readEnsemble(HeaderObject parent) throws IOException {
    HeaderObject json = parent.takeObject("ensemble");
    return json.finish(new Ensemble.Settings(json.takeInt("steps"), json.takeDouble("decay")));
  }
}
