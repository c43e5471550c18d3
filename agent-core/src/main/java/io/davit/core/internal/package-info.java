/** Shared between Davit's modules, and not API: it changes without notice. Begin with Env. */
@NullMarked
package io.davit.core.internal;

import org.jspecify.annotations.NullMarked;
