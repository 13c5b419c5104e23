import java.util.TreeMap;

// JIT-compiled code, safepoints and garbage collection.
public class Words {
    public static void main(String[] arguments) {
        TreeMap<String, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 3000000; i++)
            counts.merge(Integer.toHexString(i % 5003 * 7919), 1, Integer::sum);
        System.out.println(counts.size());
    }
}
