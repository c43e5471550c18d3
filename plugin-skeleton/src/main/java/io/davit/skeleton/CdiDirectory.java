package io.davit.skeleton;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.files.AtomicFiles;
import io.davit.skeleton.internal.CdiNames;
import java.io.IOException;
import java.nio.file.Path;

/**
 * A directory from which the container runtime loads {@link CdiSpec}s. A runtime sees a whole old
 * file or a whole new one, never a part. Safe for concurrent use; the methods block on the disk.
 */
public final class CdiDirectory {
  private static final int MAX_FILE_NAME = 255;

  private final Path directory;

  private CdiDirectory(Path directory) {
    this.directory = directory;
  }

  /** {@code /var/run/cdi}, where generated specs belong. */
  public static CdiDirectory standard() {
    return of(Path.of("/var/run/cdi"));
  }

  /** The given directory, which the first write creates. */
  public static CdiDirectory of(Path directory) {
    return new CdiDirectory(directory.toAbsolutePath());
  }

  /** Writes or replaces the one file of the spec's kind, and returns its path. */
  public Path write(CdiSpec spec) throws IOException {
    return write(file(spec.kind()), spec);
  }

  /** Writes or replaces one of many files of a kind, such as one for each allocation. */
  public Path write(CdiSpec spec, String id) throws IOException {
    return write(file(spec.kind(), id), spec);
  }

  private Path write(Path file, CdiSpec spec) throws IOException {
    AtomicFiles.SYSTEM.createDirectories(directory, "rwxr-xr-x");
    // Edits may hold secrets, and the runtime is root.
    AtomicFiles.SYSTEM.write(file, spec.toJson(), "rw-------");
    return file;
  }

  /** Removes the file of a kind, if it exists. */
  public void remove(String kind) throws IOException {
    AtomicFiles.SYSTEM.delete(file(kind));
  }

  /** Removes the file of a kind and ID, if it exists. */
  public void remove(String kind, String id) throws IOException {
    AtomicFiles.SYSTEM.delete(file(kind, id));
  }

  /** Where the file of a kind is: {@code vendor-class.json}. */
  public Path file(String kind) {
    return resolve(kind, "");
  }

  /**
   * Where the file of a kind and ID is: {@code vendor-class_id.json}. An ID follows the rule for
   * device names.
   */
  public Path file(String kind, String id) {
    return resolve(kind, "_" + CdiNames.checkDevice(id));
  }

  private Path resolve(String kind, String suffix) {
    String name = CdiNames.checkKind(kind).replace('/', '-') + suffix + ".json";
    checkArgument(
        name.length() <= MAX_FILE_NAME,
        "CDI file name \"%s\" has %s characters; the limit is %s",
        name,
        name.length(),
        MAX_FILE_NAME);
    return directory.resolve(name);
  }
}
