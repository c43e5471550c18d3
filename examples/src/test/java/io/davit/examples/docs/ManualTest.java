package io.davit.examples.docs;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.davit.core.Component;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.dra.DraDriverManager;
import io.davit.eviction.EvictionManager;
import io.davit.nri.NriPluginManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.spd.SpdFetcher;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Holds the README and docs/ to the code. */
class ManualTest {
  private static final Path ROOT = Path.of("..");
  private static final Path DOCS = ROOT.resolve("docs");
  private static final String EXAMPLES =
      unindented(sources(ROOT.resolve("examples/src")) + sources(ROOT.resolve("e2e/packaging")));

  /** All main code, with text that is split over lines joined again. */
  private static final String MAIN =
      files(ROOT, 1, "").stream()
          .map(module -> module.resolve("src/main/java"))
          .filter(Files::isDirectory)
          .map(ManualTest::sources)
          .collect(joining())
          .replaceAll("\"\\s+\\+ \"", "");

  /** Text in main code that looks like a metric's name or tag, and is neither. */
  private static final Set<String> NOT_METRICS =
      Set.of(
          "dedicated_cores",
          "in_time",
          "kubelet_internal_checkpoint",
          "numa_binding",
          "numa_distance",
          "pick_first",
          "plugins_registry",
          "reclaimed_cores",
          "shared_cores",
          "soft_eviction_notify",
          "system_cores");

  static List<Path> pages() {
    return Stream.concat(files(ROOT, 1, ".md").stream(), files(DOCS, 1, ".md").stream()).toList();
  }

  @ParameterizedTest
  @MethodSource("pages")
  void eachJavaBlockIsAnExcerptOfACompiledSource(Path page) {
    assertThat(matches("(?s)```java\n(.*?)```", read(page)))
        .filteredOn(block -> !EXAMPLES.contains(unindented(block)))
        .as("blocks of %s that are not in examples/src", page)
        .isEmpty();
  }

  @ParameterizedTest
  @MethodSource("pages")
  void relativeLinksResolve(Path page) {
    for (String link : matches("]\\((?!https?:)([^)]+)\\)", prose(page))) {
      List<String> parts = Splitter.on('#').splitToList(link);
      Path target = parts.get(0).isEmpty() ? page : page.resolveSibling(parts.get(0));
      assertThat(target).as("%s in %s", link, page).exists();
      if (parts.size() > 1) {
        assertThat(matches("(?m)^#+ (.*)", prose(target)))
            .map(title -> title.toLowerCase(Locale.ROOT).replaceAll("[^\\w -]", ""))
            .map(title -> title.replace(' ', '-'))
            .as("%s in %s", link, page)
            .contains(parts.get(1));
      }
    }
  }

  @Test
  void everyMetricInTheCodeIsOnItsPage() {
    String page = read(DOCS.resolve("metrics.md"));
    String kernelWords = sources(ROOT.resolve("node/src/main"));
    assertThat(matches("\"([a-z]+(?:_[a-z]+)+)\"", MAIN))
        .contains("plugin_restart")
        .filteredOn(name -> !kernelWords.contains('"' + name + '"'))
        .filteredOn(name -> !NOT_METRICS.contains(name) && !page.contains("`" + name + "`"))
        .as("names for docs/metrics.md, or else for NOT_METRICS")
        .isEmpty();
  }

  @Test
  void everyMetricOnItsPageIsInTheCode() {
    List<String> texts = matches("\"([a-z_]+)\"", MAIN);
    List<String> names = new ArrayList<>(texts);
    // A name may be put together from a prefix and an outcome.
    texts.stream()
        .filter(text -> text.endsWith("_"))
        .forEach(prefix -> texts.forEach(outcome -> names.add(prefix + outcome)));
    assertThat(firstColumn(read(DOCS.resolve("metrics.md"))))
        .isNotEmpty()
        .filteredOn(name -> !names.contains(name))
        .isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      classes = {
        Component.Builder.class,
        DevicePluginManager.Builder.class,
        DraDriverManager.Builder.class,
        NriPluginManager.Builder.class,
        PluginRegistrationWrapper.Builder.class,
        ReporterManager.Builder.class,
        EvictionManager.Builder.class,
        ResourceManager.Builder.class,
        SpdFetcher.Builder.class
      })
  void theDefaultsAreOfExactlyTheBuildersSettings(Class<?> builder) {
    String heading = builder.getEnclosingClass().getSimpleName();
    List<String> documented =
        firstColumn(
            matches("(?s)`" + heading + "`\n\n(.*?)\n## ", read(DOCS.resolve("defaults.md")))
                .get(0));
    assertThat(Stream.of(builder.getMethods()).map(Method::getName)).containsAll(documented);
    assertThat(List.of(builder.getDeclaredMethods()))
        .filteredOn(method -> Modifier.isPublic(method.getModifiers()))
        .map(Method::getName)
        .filteredOn(name -> !Set.of("add", "build", "client", "listener").contains(name))
        .isSubsetOf(documented);
  }

  @Test
  void troubleshootingQuotesRealMessages() {
    String policies = read(ROOT.resolve("deploy/chart/templates/own-node.yaml"));
    assertThat(firstColumn(read(DOCS.resolve("troubleshooting.md"))))
        .isNotEmpty()
        .flatMap(message -> Splitter.on('…').trimResults().splitToList(message))
        .filteredOn(part -> !MAIN.contains(part) && !policies.contains(part))
        .isEmpty();
  }

  /** What is in backquotes in the first cell of each table row. */
  private static List<String> firstColumn(String text) {
    return matches("`([^`]+)`", String.join("", matches("(?m)^\\|([^|]*)", text)));
  }

  private static List<String> matches(String regex, String text) {
    return Pattern.compile(regex).matcher(text).results().map(match -> match.group(1)).toList();
  }

  private static String prose(Path page) {
    return read(page).replaceAll("(?s)```.*?```", "");
  }

  private static String unindented(String code) {
    return code.lines().map(String::strip).collect(joining("\n", "\n", "\n"));
  }

  private static String sources(Path dir) {
    return files(dir, Integer.MAX_VALUE, ".java").stream().map(ManualTest::read).collect(joining());
  }

  private static List<Path> files(Path dir, int depth, String suffix) {
    try (Stream<Path> all = Files.walk(dir, depth)) {
      return all.filter(file -> file.toString().endsWith(suffix)).sorted().toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String read(Path file) {
    try {
      return Files.readString(file).replace("\r\n", "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
