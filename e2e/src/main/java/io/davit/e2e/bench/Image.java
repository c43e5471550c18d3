package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * One example as its image has it: the runtime, options and variables, and a class cache that is
 * trained on the example's own command.
 */
final class Image {
  private final List<String> command = new ArrayList<>();

  /** Builds the image's directory, unless that is newer than what goes into it. */
  Image(Programs programs, String example, Object... options)
      throws IOException, InterruptedException {
    Path deploy = programs.root().toAbsolutePath().resolve("deploy");
    Path dir =
        deploy.resolveSibling("e2e/target/images/" + programs.jdk().getFileName() + "/" + example);
    Path built = dir.resolve("built");
    Path jar = programs.examplesJar().toAbsolutePath();
    List<String> args = Programs.join(List.of(example), options);
    List<Path> inputs = new ArrayList<>(MoreFiles.listFiles(deploy));
    inputs.addAll(List.of(jar, deploy.resolveSibling("examples/jvm.options")));
    if (inputs.stream()
        .anyMatch(in -> in.toFile().lastModified() > built.toFile().lastModified())) {
      if (Files.exists(dir)) {
        MoreFiles.deleteRecursively(dir, RecursiveDeleteOption.ALLOW_INSECURE);
      }
      build(
          programs,
          Programs.join(List.of(deploy.resolve("build-runtime"), dir, jar), args.toArray()));
      Files.createFile(built);
    }
    command.addAll(List.of("env", "--chdir", dir.toString()));
    Files.readAllLines(deploy.resolve("Containerfile")).stream()
        .filter(line -> line.startsWith("ENV "))
        .forEach(line -> command.add(line.substring("ENV ".length())));
    command.addAll(List.of("bin/java", "@jvm.options"));
    programs.flags().stream().filter(flag -> !flag.startsWith("@")).forEach(command::add);
    command.addAll(List.of("-jar", "app.jar"));
    command.addAll(args);
  }

  static Image agent(Programs programs) throws IOException, InterruptedException {
    return new Image(programs, "agent", "--eviction", "--qrm", "none", "--http-port", 0);
  }

  List<String> command() {
    return List.copyOf(command);
  }

  List<String> command(Stage stage) {
    return stage.withDirs(command);
  }

  private static void build(Programs programs, List<String> script)
      throws IOException, InterruptedException {
    try (Stage scratch = new Stage(programs)) {
      ProcessBuilder builder =
          new ProcessBuilder(scratch.withDirs(script))
              .redirectOutput(Redirect.DISCARD)
              .redirectError(Redirect.INHERIT);
      builder.environment().put("JAVA_HOME", programs.jdk().toString());
      checkState(builder.start().waitFor() == 0, "%s failed", script);
    }
  }
}
