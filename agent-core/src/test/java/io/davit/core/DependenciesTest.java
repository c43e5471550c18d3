package io.davit.core;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.base.Splitter;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An old version is played by today's jar, under the old name and without a class. */
class DependenciesTest {
  @TempDir Path dir;

  /** Runs in the class loader under test. */
  public static final class Start implements Runnable {
    @Override
    public void run() {
      try (NodeAgent agent = NodeAgent.builder().add(new Bare("a")).httpPort(0).build()) {
        agent.start();
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          protobuf-java     | 3.24.4   | protobuf.MapFieldBuilder    | 3.25, or 4.28 or later
          protobuf-java     | 4.26.1   | protobuf.GeneratedMessageV3 | 3.25, or 4.28 or later
          guava             | 30.0-jre | ImmutableMap$Builder        | 31.0 or later
          grpc-netty-shaded | 1.82.0   | channel.IoHandlerFactory    | 1.83 or later
          grpc-api          | 1.70.0   | nothing                     | one version of all three
          micrometer-registry-prometheus | 1.12.13 | PrometheusMeterRegistry | Micrometer 1.13 or later
          """)
  void refusesAVersionThatCannotWork(String artifact, String version, String lacks, String needed) {
    assertThatThrownBy(() -> start(artifact, artifact + "-" + version + ".jar", lacks))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageStartingWith("cannot start agent: the class path has ")
        .hasMessageContainingAll(":" + artifact + " " + version + ",", "Davit needs " + needed);
  }

  @Test
  void namesTheFileOfALibraryWhoseVersionIsUnknown() {
    assertThatThrownBy(() -> start("protobuf-java", "app.jar", "protobuf.MapFieldBuilder"))
        .hasMessageContaining("protobuf-java in file:" + dir.resolve("app.jar"));
  }

  @Test
  void takesALibraryThatWorksWhateverItsFileIsCalled() {
    assertThatCode(() -> start("grpc-api", "app-1.0.jar", "nothing")).doesNotThrowAnyException();
  }

  private void start(String artifact, String fileName, String lacks) throws Exception {
    List<URL> urls = new ArrayList<>();
    for (String entry :
        Splitter.on(File.pathSeparator).split(System.getProperty("java.class.path"))) {
      Path path = Path.of(entry);
      if (entry.matches(".*/" + artifact + "-\\d[^/]*\\.jar")) {
        path = Files.createSymbolicLink(dir.resolve(fileName), path);
      }
      urls.add(path.toUri().toURL());
    }
    ClassLoader before = Thread.currentThread().getContextClassLoader();
    try (URLClassLoader loader =
        new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader()) {
          @Override
          protected Class<?> findClass(String name) throws ClassNotFoundException {
            if (name.endsWith("." + lacks)) {
              throw new ClassNotFoundException(name);
            }
            return super.findClass(name);
          }
        }) {
      Thread.currentThread().setContextClassLoader(loader);
      ((Runnable) loader.loadClass(Start.class.getName()).getConstructor().newInstance()).run();
    } finally {
      Thread.currentThread().setContextClassLoader(before);
    }
  }
}
