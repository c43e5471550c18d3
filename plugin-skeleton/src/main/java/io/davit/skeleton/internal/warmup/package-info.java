/** Not API. */
@NullMarked
package io.davit.skeleton.internal.warmup;

import org.jspecify.annotations.NullMarked;
