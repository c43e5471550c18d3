package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.reflect.ClassPath;
import japicmp.cmp.JApiCmpArchive;
import japicmp.cmp.JarArchiveComparator;
import japicmp.cmp.JarArchiveComparatorOptions;
import japicmp.model.JApiBehavior;
import japicmp.model.JApiChangeStatus;
import japicmp.model.JApiClass;
import japicmp.model.JApiCompatibility;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import javassist.bytecode.AccessFlag;
import javassist.bytecode.ClassFile;
import javassist.bytecode.MethodInfo;
import org.junit.jupiter.api.Test;

/**
 * Compares the public API with that of the last release, which is kept as a jar of classes without
 * code. The generated classes are left to the proto module's pins.
 */
class ApiCompatibilityTest {
  private static final String RELEASED = "0.1.0";
  private static final Path BASELINE = Path.of("src/test/resources/api/" + RELEASED + ".jar");
  private static final Pattern API = Pattern.compile("io\\.davit\\.(?!proto$|examples$|e2e$)\\w+");

  /** Writes a baseline: give its file, and then the jars of a release. */
  public static void main(String[] args) throws IOException {
    URL[] jars = new URL[args.length - 1];
    for (int i = 0; i < jars.length; i++) {
      jars[i] = Path.of(args[i + 1]).toUri().toURL();
    }
    try (URLClassLoader release = new URLClassLoader(jars, null)) {
      Files.write(Path.of(args[0]), api(release, type -> true));
    }
  }

  @Test
  void theChangelogNamesEveryBreak() throws IOException {
    String changelog = Files.readString(Path.of("../CHANGELOG.md"));
    String since = changelog.substring(0, changelog.indexOf("\n## " + RELEASED));
    assertThat(breaks(type -> true))
        .filteredOn(name -> !since.contains("`" + name + "`"))
        .as("breaks to undo, or to name in backquotes in CHANGELOG.md with their upgrade step")
        .isEmpty();
  }

  @Test
  void aRemovedTypeIsABreak() throws IOException {
    assertThat(breaks(type -> !type.equals("io.davit.deviceplugin.EniPlugin")))
        .contains("EniPlugin");
  }

  /** As {@code Type} or {@code Type.member}; a constructor is {@code new Type}. */
  private static Set<String> breaks(Predicate<String> kept) throws IOException {
    JarArchiveComparatorOptions options = new JarArchiveComparatorOptions();
    options.setNoAnnotations(true);
    options
        .getClassPathEntries()
        .addAll(Splitter.on(File.pathSeparator).splitToList(System.getProperty("java.class.path")));
    byte[] now = api(ApiCompatibilityTest.class.getClassLoader(), kept);
    Set<String> breaks = new TreeSet<>();
    for (JApiClass type :
        new JarArchiveComparator(options)
            .compare(
                new JApiCmpArchive(BASELINE.toFile(), RELEASED),
                new JApiCmpArchive(now, "next", "next"))) {
      if (type.getChangeStatus() == JApiChangeStatus.NEW) {
        continue;
      }
      String name = type.getFullyQualifiedName().replaceFirst(".*\\.", "").replace('$', '.');
      List<JApiCompatibility> own = new ArrayList<>(type.getInterfaces());
      own.addAll(List.of(type, type.getSuperclass()));
      if (own.stream().anyMatch(ApiCompatibilityTest::isBroken)) {
        breaks.add(name);
      }
      type.getFields().stream()
          .filter(ApiCompatibilityTest::isBroken)
          .forEach(field -> breaks.add(name + "." + field.getName()));
      type.getMethods().stream()
          .filter(ApiCompatibilityTest::isBroken)
          .map(JApiBehavior::getName)
          .forEach(method -> breaks.add(name + "." + method));
      if (type.getConstructors().stream().anyMatch(ApiCompatibilityTest::isBroken)) {
        breaks.add("new " + name);
      }
    }
    return breaks;
  }

  private static boolean isBroken(JApiCompatibility element) {
    return element.getCompatibilityChanges().stream()
        .anyMatch(change -> !change.isBinaryCompatible() || !change.isSourceCompatible());
  }

  private static byte[] api(ClassLoader loader, Predicate<String> kept) throws IOException {
    ByteArrayOutputStream jar = new ByteArrayOutputStream();
    try (ZipOutputStream out = new ZipOutputStream(jar)) {
      for (ClassPath.ClassInfo type :
          ClassPath.from(loader).getAllClasses().stream()
              .filter(
                  type -> API.matcher(type.getPackageName()).matches() && kept.test(type.getName()))
              .sorted(Comparator.comparing(ClassPath.ClassInfo::getName))
              .toList()) {
        ClassFile file;
        try (DataInputStream in = new DataInputStream(type.asByteSource().openBufferedStream())) {
          file = new ClassFile(in);
        }
        if (isVisible(file.getAccessFlags()) && isInPublicType(type, loader)) {
          file.getFields().removeIf(field -> !isVisible(field.getAccessFlags()));
          file.getMethods().removeIf(method -> !isVisible(method.getAccessFlags()));
          file.getMethods().forEach(MethodInfo::removeCodeAttribute);
          file.compact();
          ZipEntry entry = new ZipEntry(type.getResourceName());
          entry.setTimeLocal(LocalDateTime.of(2000, 1, 1, 0, 0));
          out.putNextEntry(entry);
          file.write(new DataOutputStream(out));
        }
      }
    }
    return jar.toByteArray();
  }

  private static boolean isInPublicType(ClassPath.ClassInfo type, ClassLoader loader)
      throws IOException {
    String outermost = type.getResourceName().replaceFirst("\\$.*", ".class");
    try (DataInputStream in = new DataInputStream(loader.getResourceAsStream(outermost))) {
      return isVisible(new ClassFile(in).getAccessFlags());
    }
  }

  private static boolean isVisible(int flags) {
    return AccessFlag.isPublic(flags) || AccessFlag.isProtected(flags);
  }
}
