/**
 * Dynamic resource allocation drivers. Implement {@link io.davit.dra.DraDriver} and run it with
 * {@link io.davit.dra.DraDriverManager}.
 */
@NullMarked
package io.davit.dra;

import org.jspecify.annotations.NullMarked;
