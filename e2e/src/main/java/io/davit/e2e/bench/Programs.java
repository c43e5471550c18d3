package io.davit.e2e.bench;

import io.davit.e2e.bench.subject.BenchDevicePlugin;
import io.davit.e2e.bench.subject.BenchDraDriver;
import io.davit.e2e.bench.subject.BenchEvictionPlugin;
import io.davit.e2e.bench.subject.BenchQrmPlugin;
import io.davit.e2e.bench.subject.BenchReporterPlugin;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * Makes the command lines of the programs that the build leaves in a checkout.
 *
 * @param root the checkout
 * @param jdk runs the Java programs
 * @param flags for each JVM
 */
record Programs(Path root, Path jdk, List<String> flags) {
  /** A kind of plugin that a host finds by watching a directory. */
  enum Kind {
    EVICTION(BenchEvictionPlugin.class),
    REPORTER(BenchReporterPlugin.class),
    QRM(BenchQrmPlugin.class),
    DRA(BenchDraDriver.class);

    private final Class<?> twin;

    Kind(Class<?> twin) {
      this.twin = twin;
    }

    String word() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** With the JVM options that users are told to use. */
  static Programs recommended(Path root, Path jdk) {
    return new Programs(root, jdk, List.of("@" + root.resolve("examples/jvm.options")));
  }

  Programs plusFlags(List<String> more) {
    return new Programs(root, jdk, join(flags, more.toArray()));
  }

  List<String> go(String program, Object... args) {
    return join(List.of(root.resolve("e2e/target/bin").resolve(program)), args);
  }

  List<String> java(Class<?> main, Object... args) {
    String classPath = examplesJar() + ":" + root.resolve("e2e/target/*");
    return join(jvm("-cp", classPath, main.getName()), args);
  }

  List<String> example(Object... args) {
    return join(jvm("-jar", examplesJar()), args);
  }

  List<String> plugin(Side side, Kind kind, Path dir) {
    if (side == Side.JAVA) {
      return java(kind.twin, dir);
    }
    return kind == Kind.DRA ? go("go-dra-driver", dir) : go("go-plugin", kind.word(), dir);
  }

  List<String> devicePlugin(Side side, Path dir, int devices) {
    return side == Side.GO
        ? go("go-device-plugin", dir, devices)
        : java(BenchDevicePlugin.class, dir, devices);
  }

  List<String> jvm(Object... args) {
    return join(join(List.of(jdk.resolve("bin/java")), flags.toArray()), args);
  }

  Path examplesJar() {
    return root.resolve("examples/target/davit-examples.jar");
  }

  static List<String> join(List<?> first, Object... more) {
    return Stream.concat(first.stream(), Stream.of(more)).map(String::valueOf).toList();
  }
}
