/**
 * The Java programs that the benchmark measures and that the interoperability tests call from Go.
 * They use the public API alone, and a plugin here gives the same answers as its twin in {@code
 * e2e/go}. Begin with {@link io.davit.e2e.bench.subject.BenchDevicePlugin}.
 */
@NullMarked
package io.davit.e2e.bench.subject;

import org.jspecify.annotations.NullMarked;
