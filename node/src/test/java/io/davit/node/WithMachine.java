package io.davit.node;

import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeMachine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A fake machine, whose files a test may replace with what a kernel writes. */
abstract class WithMachine {
  @TempDir Path root;
  final FakeClock clock = new FakeClock();
  FakeMachine fake;
  Machine machine;

  @BeforeEach
  void makeMachine() {
    fake = FakeMachine.in(root);
    machine = Machine.at(root).withClock(clock);
  }

  Path write(String name, String text) throws IOException {
    Path file = root.resolve(name);
    Files.createDirectories(file.getParent());
    return Files.writeString(file, text);
  }
}
