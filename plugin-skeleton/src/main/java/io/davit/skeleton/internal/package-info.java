/** The machinery behind every kind of plugin. Not API. Begin with PluginRunner. */
@NullMarked
package io.davit.skeleton.internal;

import org.jspecify.annotations.NullMarked;
