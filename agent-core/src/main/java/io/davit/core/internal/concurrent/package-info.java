/** Not API. */
@NullMarked
package io.davit.core.internal.concurrent;

import org.jspecify.annotations.NullMarked;
