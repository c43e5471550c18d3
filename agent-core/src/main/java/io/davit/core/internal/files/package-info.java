/** Not API. */
@NullMarked
package io.davit.core.internal.files;

import org.jspecify.annotations.NullMarked;
