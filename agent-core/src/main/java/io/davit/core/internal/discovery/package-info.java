/** Not API. */
@NullMarked
package io.davit.core.internal.discovery;

import org.jspecify.annotations.NullMarked;
