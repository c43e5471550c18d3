/**
 * The benchmark, which {@code e2e/bench} runs. Begin with {@link io.davit.e2e.bench.Bench}, which
 * lists the rows. This package only starts programs and keeps time: the Java programs under test
 * are in {@code subject}, and their Go twins and the driver in {@code e2e/go}.
 */
@NullMarked
package io.davit.e2e.bench;

import org.jspecify.annotations.NullMarked;
