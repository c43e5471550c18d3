package io.davit.examples;

import com.google.common.primitives.Ints;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Compose;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.SequenceNode;
import org.snakeyaml.engine.v2.nodes.Tag;
import org.snakeyaml.engine.v2.schema.CoreSchema;

/**
 * One mapping of a YAML file, whose mistakes name their lines. Values stay text, so that the USB ID
 * {@code 0403} is no number. Keys match in any case, as in Go's configuration libraries.
 */
final class HostDeviceYaml {
  private static final class Mistake extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    Mistake(Path file, Optional<Mark> mark, String problem) {
      super(
          file
              + mark.map(at -> ", line " + (at.getLine() + 1)).orElse("")
              + ": "
              + problem.replaceAll("\\s+", " "));
    }
  }

  private final Path file;
  private final Node node;
  private final Map<String, NodeTuple> entries = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  private HostDeviceYaml(Path file, Node node) {
    this.file = file;
    this.node = node;
    if (!(node instanceof MappingNode mapping)) {
      throw mistake(node, "expected keys with values");
    }
    for (NodeTuple entry : mapping.getValue()) {
      String key = scalar(entry.getKeyNode(), "a key");
      if (entries.put(key, entry) != null) {
        throw mistake(entry.getKeyNode(), "the key \"" + key + "\" appears twice");
      }
    }
  }

  static HostDeviceYaml read(Path file) {
    List<Node> documents = new ArrayList<>();
    try (InputStream in = Files.newInputStream(file)) {
      new Compose(LoadSettings.builder().setSchema(new CoreSchema()).build())
          .composeAllFromInputStream(in)
          .forEach(documents::add);
    } catch (MarkedYamlEngineException e) {
      throw new Mistake(file, e.getProblemMark(), e.getProblem());
    } catch (IOException | YamlEngineException e) {
      throw new Mistake(file, Optional.empty(), "cannot read it as YAML in UTF-8: " + e);
    }
    documents.removeIf(document -> document.getTag().equals(Tag.NULL));
    if (documents.size() != 1) {
      throw new Mistake(
          file, Optional.empty(), "expected one YAML document, found " + documents.size());
    }
    return new HostDeviceYaml(file, documents.get(0));
  }

  void allow(String... keys) {
    entries.forEach((key, entry) -> {
      if (Arrays.stream(keys).noneMatch(key::equalsIgnoreCase)) {
        throw mistake(
            entry.getKeyNode(), "unknown key \"" + key + "\"; expected " + String.join(", ", keys));
      }
    });
  }

  boolean has(String key) {
    return entries.containsKey(key);
  }

  Optional<String> text(String key) {
    return value(key).map(value -> scalar(value, key)).filter(text -> !text.isEmpty());
  }

  String required(String key) {
    return text(key).orElseThrow(() -> mistake(node, key + " is missing"));
  }

  /** As in Go, 0 is the same as none. */
  int count(String key, int otherwise) {
    Integer count = Ints.tryParse(text(key).orElse("0"));
    if (count == null || count < 0) {
      throw wrong(key, "a whole number");
    }
    return count == 0 ? otherwise : count;
  }

  boolean flag(String key) {
    return switch (text(key).orElse("false").toLowerCase(Locale.ROOT)) {
      case "true", "yes", "on" -> true;
      case "false", "no", "off" -> false;
      default -> throw wrong(key, "true or false");
    };
  }

  List<HostDeviceYaml> list(String key) {
    Optional<Node> value = value(key);
    if (value.isEmpty()) {
      return List.of();
    }
    if (!(value.get() instanceof SequenceNode sequence)) {
      throw mistake(value.get(), key + " must be a list");
    }
    return sequence.getValue().stream().map(item -> new HostDeviceYaml(file, item)).toList();
  }

  void check(boolean condition, String problem) {
    if (!condition) {
      throw mistake(node, problem);
    }
  }

  /** Gives this mapping's line to a value that the step refuses. */
  @CanIgnoreReturnValue
  <T> T blame(Supplier<T> step) {
    try {
      return step.get();
    } catch (InvalidPathException e) {
      throw mistake(
          node, e.getInput() + " cannot be a file's name in this locale; set LANG=C.UTF-8");
    } catch (IllegalArgumentException e) {
      throw e instanceof Mistake ? e : mistake(node, String.valueOf(e.getMessage()));
    }
  }

  private Optional<Node> value(String key) {
    return Optional.ofNullable(entries.get(key))
        .map(NodeTuple::getValueNode)
        .filter(value -> !value.getTag().equals(Tag.NULL));
  }

  private String scalar(Node value, String what) {
    if (!(value instanceof ScalarNode scalar)) {
      throw mistake(value, what + " must be a single value");
    }
    return scalar.getValue().strip();
  }

  private Mistake wrong(String key, String rule) {
    return mistake(value(key).orElse(node), key + " \"" + required(key) + "\" must be " + rule);
  }

  private Mistake mistake(Node at, String problem) {
    return new Mistake(file, at.getStartMark(), problem);
  }
}
