import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.*;

/** A javac that stays warm. It runs no annotation processor, and so no code of a program's. */
public class Compiler {
  private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
  // Joining strings by invokedynamic costs a small program a third of its time.
  private static final List<String> OPTIONS = List.of("-proc:none", "-nowarn", "-XDstringConcat=inline");

  public static void main(String[] classPath) throws IOException {
    StandardJavaFileManager files = JAVAC.getStandardFileManager(null, Locale.ROOT, UTF_8);
    files.setLocationFromPaths(StandardLocation.CLASS_PATH, List.of(Path.of(classPath[0])));
    files.setLocationFromPaths(StandardLocation.SOURCE_PATH, List.of());
    BufferedReader folders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    System.out.println("ready");
    for (String line; (line = folders.readLine()) != null; ) {
      Path folder = Path.of(line);
      files.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(folder.resolve("out")));
      String errors = build(files, folder);
      Files.write(folder.resolve("errors"), errors.getBytes(UTF_8));
      System.out.println(errors.isEmpty() ? 0 : 1);
    }
  }

  private static String build(JavaFileManager files, Path folder) throws IOException {
    Path path = folder.resolve("solution.java");
    String text = new String(Files.readAllBytes(path), UTF_8);
    JavaFileObject source = new SimpleJavaFileObject(path.toUri(), JavaFileObject.Kind.SOURCE) {
      public CharSequence getCharContent(boolean ignoringErrors) { return text; }
      // A public class may have any name.
      public boolean isNameCompatible(String name, Kind kind) { return !name.endsWith("-info"); }
    };
    DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
    JavacTask task = (JavacTask) JAVAC.getTask(new StringWriter(), files, found, OPTIONS, null, List.of(source));
    TreeMap<Integer, String> mains = new TreeMap<>();
    task.addTaskListener(new TaskListener() {
      public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.ANALYZE && event.getTypeElement() != null) {
          noteMains(event.getTypeElement(), task, mains);
        }
      }
    });
    boolean built = task.call();
    StringBuilder errors = new StringBuilder();
    for (Diagnostic<?> each : found.getDiagnostics()) {
      if (each.getKind() == Diagnostic.Kind.ERROR) {
        String message = each.getMessage(Locale.ROOT).replaceAll("\\s*\n\\s*", "; ").replaceAll(" +", " ");
        errors.append("solution.java:" + each.getLineNumber() + ": error: " + message + "\n");
      }
    }
    if (!built) {
      return errors.length() > 0 ? errors.toString() : "error: the compiler gave up on the program\n";
    }
    if (mains.isEmpty()) {
      return "error: no class has a method public static void main(String[] args)\n";
    }
    Files.writeString(folder.resolve("out/main"), mains.firstEntry().getValue(), UTF_8);
    return "";
  }

  /** The class that holds the tests comes first, then one called Main, then any other. */
  private static void noteMains(TypeElement type, JavacTask task, Map<Integer, String> mains) {
    String name = task.getElements().getBinaryName(type).toString();
    for (ExecutableElement method : ElementFilter.methodsIn(type.getEnclosedElements())) {
      if (method.getSimpleName().contentEquals("evalmillTests")) {
        mains.put(0, name);
      } else if (method.getSimpleName().contentEquals("main") && method.getParameters().size() == 1
          && method.getModifiers().containsAll(List.of(Modifier.PUBLIC, Modifier.STATIC))) {
        mains.putIfAbsent(type.getSimpleName().contentEquals("Main") ? 1 : 2, name);
      }
    }
    for (TypeElement inner : ElementFilter.typesIn(type.getEnclosedElements())) {
      noteMains(inner, task, mains);
    }
  }
}
