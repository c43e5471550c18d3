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

/** The examples as their image has them: its runtime, options, class cache and variables. */
final class Image {
  private final Path dir;
  private final List<String> command = new ArrayList<>();

  /** Builds the image's directory, unless that is newer than what goes into it. */
  Image(Programs programs) throws IOException, InterruptedException {
    Path deploy = programs.root().toAbsolutePath().resolve("deploy");
    List<String> recipe = Files.readAllLines(deploy.resolve("Containerfile"));
    dir = deploy.resolveSibling("e2e/target/image-" + programs.jdk().getFileName());
    Path built = dir.resolve("built");
    Path jar = programs.examplesJar().toAbsolutePath();
    List<Path> inputs = new ArrayList<>(MoreFiles.listFiles(deploy));
    inputs.addAll(List.of(jar, deploy.resolveSibling("examples/jvm.options")));
    if (inputs.stream()
        .anyMatch(in -> in.toFile().lastModified() > built.toFile().lastModified())) {
      String training = after("ARG TRAINING=", recipe).getFirst().replace("\"", "");
      build(programs.jdk(), List.of(deploy.resolve("build-runtime"), dir, jar), training);
      Files.createFile(built);
    }
    command.addAll(List.of("env", "--chdir", dir.toString()));
    command.addAll(after("ENV ", recipe));
    command.addAll(List.of("bin/java", "@jvm.options"));
    programs.flags().stream().filter(flag -> !flag.startsWith("@")).forEach(command::add);
    command.addAll(List.of("-jar", "app.jar"));
  }

  List<String> example(Object... args) {
    return Programs.join(command, args);
  }

  private void build(Path jdk, List<Path> script, String training)
      throws IOException, InterruptedException {
    if (Files.exists(dir)) {
      MoreFiles.deleteRecursively(dir, RecursiveDeleteOption.ALLOW_INSECURE);
    }
    ProcessBuilder builder =
        new ProcessBuilder(Programs.join(script, (Object[]) training.split(" ")))
            .redirectOutput(Redirect.DISCARD)
            .redirectError(Redirect.INHERIT);
    builder.environment().put("JAVA_HOME", jdk.toString());
    checkState(builder.start().waitFor() == 0, "cannot build %s", dir);
  }

  private static List<String> after(String prefix, List<String> lines) {
    return lines.stream()
        .filter(line -> line.startsWith(prefix))
        .map(line -> line.substring(prefix.length()))
        .toList();
  }
}
